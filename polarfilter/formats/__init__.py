"""Ways to write a filter down. Each only translates a document into rules."""
