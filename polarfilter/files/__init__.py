"""Finding, reading and safely writing tables. Nothing here knows of rules."""
