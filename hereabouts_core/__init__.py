"""What the three parties must agree on. Nothing here does I/O."""
