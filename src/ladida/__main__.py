"""`python -m ladida`, which is how launchers of several processes start the command line."""

from ladida.cli import main

if __name__ == "__main__":
    main()
