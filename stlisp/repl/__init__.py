"""The interactive interface: `shell` answers what is typed, and `editor` is where it is typed."""
