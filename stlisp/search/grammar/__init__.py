"""The language that a search writes in: blocks, their types and costs, constants, and trees as source."""
