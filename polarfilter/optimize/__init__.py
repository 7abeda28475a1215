"""Pure passes that make a condition cheaper without changing it for any row."""
