"""`hereabouts demo`: the whole path, over real HTTP."""
