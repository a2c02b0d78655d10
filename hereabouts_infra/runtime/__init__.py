"""What a server's process is made of: settings, clock, keys, journal, jobs and logs."""
