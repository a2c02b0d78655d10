"""The mathematics of ties: plain functions over arrays, with no HTTP and no SQL."""
