"""The checks that `valid` can name."""
