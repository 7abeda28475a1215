"""What rules did: the report, why, tune and compare, and how each is shown."""
