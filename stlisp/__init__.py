"""A strongly typed Lisp in which a function can be learned instead of written."""
