"""`:checkpoint`: `identity` tells searches apart, `file` is the format, and `resuming` uses both."""
