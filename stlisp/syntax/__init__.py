"""Turns text into datums and back: the reader, macros and the pretty printer."""
