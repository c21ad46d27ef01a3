"""Imports the libraries that only some features need."""

import shlex
import sys
from importlib import import_module
from types import ModuleType

from stlisp.diagnostics import Error, Stage


def require(module: str, package: str, feature: str) -> ModuleType:
    """Imports a module, or raises an `Error` with the command that installs its package."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        command = shlex.join([sys.executable, "-m", "pip", "install", package])
        message = f"{feature} needs {package}, which is not installed"
        raise Error.at(Stage.USAGE, message, hint=f"run {command}") from None
