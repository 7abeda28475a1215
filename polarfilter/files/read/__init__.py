"""A `Source` for each file format."""
