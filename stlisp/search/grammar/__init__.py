"""Defines the language that a search writes in: blocks with types and costs, constants, and unparsing."""
