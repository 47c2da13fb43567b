"""`python -m xce` is the `xce` command."""

from xce.cli.main import main

if __name__ == "__main__":
    main()
