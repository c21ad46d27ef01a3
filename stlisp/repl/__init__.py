"""This is the REPL. `shell` answers what is typed, and `editor` is where it is typed."""
