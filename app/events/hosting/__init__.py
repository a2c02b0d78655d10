"""What hosts do beyond editing: sharing and passing on an event, removing guests, and marking who came."""
