"""The primitives, a file per family. Only what needs the machine, or is hot in searches, is here."""

from stlisp.machine.declaration import PRIMITIVES
from stlisp.machine.primitives import comparisons, lists, numbers, text

__all__ = ["PRIMITIVES", "comparisons", "lists", "numbers", "text"]
