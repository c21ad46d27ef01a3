"""stlisp is a strongly typed Lisp in which a function can be learned instead of written.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

TYPE_CHECKING = False  # as in `typing`, which is slow to import
if TYPE_CHECKING:
    from stlisp.diagnostics import Error
    from stlisp.python.errors import Failure, Shortfall
    from stlisp.python.functions import Function
    from stlisp.python.magic import load_ipython_extension
    from stlisp.python.session import Session, evolve
    from stlisp.python.toolkit import Population, Space

__all__ = [
    "Error",
    "Failure",
    "Function",
    "Population",
    "Session",
    "Shortfall",
    "Space",
    "evolve",
    "load_ipython_extension",
]

_HOMES = {
    "Error": "diagnostics",
    "Failure": "python.errors",
    "Function": "python.functions",
    "Population": "python.toolkit",
    "Session": "python.session",
    "Shortfall": "python.errors",
    "Space": "python.toolkit",
    "evolve": "python.session",
    "load_ipython_extension": "python.magic",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
