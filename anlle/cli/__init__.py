"""The command line."""

from anlle.cli.app import main

__all__ = ["main"]
