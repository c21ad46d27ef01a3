"""Implements `:checkpoint`: `identity` tells searches apart, `file` is the format, `resuming` uses both."""
