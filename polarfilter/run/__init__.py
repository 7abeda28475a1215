"""Files to files, in one streaming pass."""
