"""Series: their rules, their occurrences and their regulars."""
