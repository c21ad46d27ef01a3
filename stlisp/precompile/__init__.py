"""Compiles kernels before they are called, on all cores: for `stlisp compile`, and beside a first run."""
