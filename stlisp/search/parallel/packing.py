"""Pickles a context for another process, with the user's Python functions and without the program's text."""

import io
import pickle
import sys
import sysconfig
import threading
from collections.abc import Callable, Container
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.abc import MetaPathFinder
from site import getsitepackages, getusersitepackages
from types import ModuleType
from typing import IO, Any

import cloudpickle

from stlisp.diagnostics import NOWHERE, Error, Stage
from stlisp.machine.declaration import GENERAL, Hosted
from stlisp.machine.host import Site
from stlisp.machine.primitives import PRIMITIVES
from stlisp.search.parallel.purity import Ambience, require_visible
from stlisp.search.strategy import SharedContext
from stlisp.types.terms import Type

MOST_BYTES = 200_000_000  # for a helper

_REGISTRY = threading.Lock()  # cloudpickle has one list of modules for the whole process


class Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Pickles a site without its place, which holds the whole program's text, and a primitive by name."""

    def __init__(self, file: IO[bytes], wrap: Callable[[Any], Any] = lambda function: function) -> None:
        super().__init__(file)
        self.functions: list[Any] = []  # the user's, each once for all its sites

        @cache
        def narrowed(function: Any, types: tuple[Type, ...]) -> Any:
            """Returns the copy that a user's function may offer of itself, which knows only these types."""
            if not hasattr(function, "narrowed"):
                return function
            functions.append(wrap(function.narrowed(types)))
            return functions[-1]

        functions, self._narrowed = self.functions, narrowed

    def reducer_override(self, site: object) -> Any:
        if not isinstance(site, Site):
            return super().reducer_override(site)
        types = (*site.argument_types, site.result_type)
        function = None if site.name in PRIMITIVES else self._narrowed(site.function, types)
        return _site, (site.name, function, site.effect, site.raw, types)


def _site(
    name: str, function: Callable[..., Any] | None, effect: bool, raw: bool, types: tuple[Type, ...]
) -> Site:
    if (
        not effect
        and name in PRIMITIVES
        and isinstance(version := PRIMITIVES[name].versions[GENERAL], Hosted)
    ):
        function = version.function
    return Site(name, function, effect, raw, types[:-1], types[-1], NOWHERE)


@dataclass
class _PickledFunction:
    """Stands for a user's function. One that cannot be pickled is an error only if it is called."""

    pickled: bytes
    complaint: str = ""

    @classmethod
    def of(cls, function: Any) -> "_PickledFunction":
        try:
            return cls(cloudpickle.dumps(function))
        except Exception as error:
            return cls(b"", f"{function.name} cannot be sent to the cluster: {error}")

    @cached_property
    def _function(self) -> Any:
        if self.complaint:
            raise Error.at(Stage.USAGE, self.complaint)
        return pickle.loads(self.pickled)

    def __call__(self, *arguments: object) -> Any:
        return self._function(*arguments)


def for_a_cluster(context: SharedContext) -> bytes:
    file = io.BytesIO()
    Packer(file, _PickledFunction.of).dump(context)
    return file.getvalue()


class _Limited(io.BytesIO):
    def write(self, content: Any) -> int:
        if self.tell() + memoryview(content).nbytes > MOST_BYTES:
            raise ValueError("every helper would hold a copy of too much")
        return super().write(content)


def _users_modules() -> dict[str, ModuleType]:
    """Finds the modules whose source is not installed."""
    installed = (sysconfig.get_path("stdlib"), getusersitepackages(), *getsitepackages())
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType
        and str(file := vars(module).get("__file__")).endswith(".py")
        and not str(file).startswith(installed)
        and name == module.__name__
        and name.partition(".")[0] != "stlisp"
    }


class _WaryPacker(Packer):
    def __init__(self, file: IO[bytes], users_modules: Container[str]) -> None:
        super().__init__(file)
        self._users_modules = users_modules

    def reducer_override(self, thing: object) -> Any:
        require_visible(thing, self._users_modules)
        return super().reducer_override(thing)


class HelpersPacker:
    """Pickles the user's own modules by value, so a helper has their variables as they are now.

    It never imports one, which would run that module's statements again. If it is wary, it refuses code
    whose effects a helper might miss.
    """

    def __init__(self, is_wary: bool) -> None:
        self._modules, self._is_wary = _users_modules(), is_wary

    def pack(self, context: SharedContext) -> bytes:
        file = _Limited()
        pickle.dump(list(self._modules), file)
        with _REGISTRY, ExitStack() as registered:
            for name in self._modules.keys() - cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(self._modules[name])
                registered.callback(cloudpickle.unregister_pickle_by_value, self._modules[name])
            packer = _WaryPacker(file, self._modules) if self._is_wary else Packer(file)
            packer.dump((context, packer.functions, Ambience.here()))  # the context fills the list
        return file.getvalue()


class _Bar(MetaPathFinder):
    """Makes the import of these modules fail."""

    def __init__(self, names: list[str]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in self._names:
            raise ImportError(name)


def unpacked(packed: bytes) -> tuple[SharedContext, list[Any], Ambience]:
    """Gives a helper the context, the user's functions in it, and the ambience that they had."""
    file = io.BytesIO(packed)
    sys.meta_path[:] = [_Bar(pickle.load(file)), *(each for each in sys.meta_path if type(each) is not _Bar)]
    context, functions, ambience = pickle.load(file)
    return context, functions, ambience
