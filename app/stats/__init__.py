"""Public figures: estimates from noised reports, and the activity map."""
