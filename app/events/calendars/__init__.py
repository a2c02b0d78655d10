"""Events as iCalendar files."""
