"""The pickles of stlisp 0.2 look for these names here."""

from typing import Any

from stlisp.python.pickling import PackedFunction, constant

_same = constant


class Parcel(PackedFunction):
    def __setstate__(self, state: dict[str, Any]) -> None:
        state["foreign_functions"] = state.pop("guests")
        vars(self).update(state)
