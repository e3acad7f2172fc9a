"""`python -m graphdef` is the command `graphdef`."""

from ._commands import graphdef

if __name__ == "__main__":
    raise SystemExit(graphdef())
