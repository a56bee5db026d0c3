"""`python -m casa` is the `casa` command."""

from casa.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
