"""Holds the REPL's commands. Importing a module here adds its commands to `table`."""
