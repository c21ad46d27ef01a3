"""The library's stlisp sources, shipped as `stlisp.stdlib`."""
