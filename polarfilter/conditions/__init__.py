"""Conditions: each is true or false for a row, and knows its own Polars expression."""
