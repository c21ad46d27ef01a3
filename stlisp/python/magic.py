"""`%load_ext stlisp` installs the `%%stlisp` magic from here, in IPython and Jupyter."""

from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, magics_class, no_var_expand
from IPython.core.magic_arguments import argument, magic_arguments, parse_argstring
from IPython.display import DisplayHandle, Pretty

from stlisp.data.names import python_names
from stlisp.diagnostics import Error, render
from stlisp.progress import display
from stlisp.progress.wording import summary
from stlisp.python.names import lisp_name
from stlisp.python.session import Session
from stlisp.search.progress import Progress, Silent
from stlisp.session import Result
from stlisp.syntax.printer import pretty
from stlisp.syntax.reader import as_source
from stlisp.types.tree import Function


class Notebook(Silent):
    """Shows progress as one output of the cell, which is replaced as the search goes."""

    def __init__(self) -> None:
        self._handle: Any = None

    def update(self, progress: Progress) -> None:
        self._show("\n".join([summary(progress), pretty(progress.best.body) if progress.best else ""]))

    def finish(self, progress: Progress) -> None:
        self._show(summary(progress))
        self._handle = None

    def note(self, text: str) -> None:
        print(text)

    def _show(self, text: str) -> None:
        if self._handle is None:
            self._handle = DisplayHandle()
            self._handle.display(Pretty(text))
        else:
            self._handle.update(Pretty(text))


@magics_class
class LispMagics(Magics):
    def __init__(self, shell: Any) -> None:
        super().__init__(shell)
        self._variables: dict[str, Any] = shell.user_ns
        self._session = Session()
        self._session._core.observer = Notebook() if hasattr(shell, "kernel") else display()

    @no_var_expand
    @magic_arguments()
    @argument(
        "-i", "--input", nargs="+", action="extend", default=[], metavar="NAME", help="from Python, before"
    )
    @argument(
        "-o", "--output", nargs="+", action="extend", default=[], metavar="NAME", help="to Python, after"
    )
    @line_cell_magic
    def stlisp(self, line: str, cell: str | None = None) -> Any:
        """Runs stlisp, and gives the value of the last form. `%stlisp` alone gives the session."""
        try:
            if cell is None:
                return self._run(line) if line.strip() else self._session
            return self._run_cell(parse_argstring(self.stlisp, line), cell)
        except Error as error:
            lines = render(*error.diagnostics, colour=True).splitlines()
            error._render_traceback_ = lambda: lines  # type: ignore[attr-defined]  # IPython shows only these
            raise

    def _run_cell(self, options: Any, cell: str) -> Any:
        for name in options.input:
            if name not in self._variables:
                raise UsageError(f"Python has no variable {name}")
            value = self._variables[name]
            self._session[name if isinstance(value, type) else lisp_name(name)] = value
        value = self._run(cell)
        for name in options.output:
            self._variables[python_names([name])[0]] = self._session[name]
        return value

    def _run(self, text: str) -> Any:
        """Runs a text, and shows each function as soon as it is learned."""
        core, outcome = self._session._core, None
        with core.lock:
            for outcome in core.run(as_source(text, "<cell>")):
                if isinstance(outcome, Function):
                    print(pretty(core.environment.source_of(outcome)))
            return self._session._exported(outcome) if isinstance(outcome, Result) else None


def load_ipython_extension(shell: Any) -> None:
    shell.register_magics(LispMagics)
