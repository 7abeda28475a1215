"""Binds rules to a layout, compiles them, and counts what they do."""
