"""`python -m stlisp`."""

from stlisp.cli import main

main()
