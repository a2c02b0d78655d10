"""Starting, calling and backing up the servers."""
