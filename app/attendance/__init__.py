"""Who came to which event, from our own events and from imports."""
