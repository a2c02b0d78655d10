"""Events, and whom to invite to them."""
