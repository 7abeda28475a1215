"""The `polarfilter` command."""

from polarfilter.cli.application import app
from polarfilter.cli.commands import main

__all__ = ["app", "main"]
