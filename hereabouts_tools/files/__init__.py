"""The commands that read and write files, and the formats of those files."""
