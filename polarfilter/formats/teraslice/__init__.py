"""Teraslice filter operations."""
