"""`hereabouts evaluate`: the papers' experiments and ours, beside their baselines."""
