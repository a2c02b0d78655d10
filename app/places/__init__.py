"""Named places, from polygons that the operator loads."""
