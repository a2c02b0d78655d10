"""Making and lifting blocks and dismissals. A block reaches into friendships and events."""
