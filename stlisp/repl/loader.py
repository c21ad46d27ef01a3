"""Makes the session on another thread, so that the prompt need not wait for it."""

import sys
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any, TextIO

from stlisp import notices
from stlisp.background import in_background

if TYPE_CHECKING:
    from stlisp.session import Session

_POLL_SECONDS = 0.1


class Loader:
    """Loads the session first, since names and types need only that, and then the machine."""

    def __init__(self, output: TextIO) -> None:
        self.notice = ""  # what the machine has said while it loads, such as that it is compiling
        self.on_change: Callable[[], None] = lambda: None  # called from the loading thread
        self._output = output
        self._session: Future[Session] = Future()
        self._machine: Future[None] | None = None

    def start(self) -> Future[None]:
        if self._machine is None:
            self._machine = in_background(self._load)
        return self._machine

    def session_if_ready(self) -> "Session | None":
        return self._session.result() if self._session.done() else None

    def session(self) -> "Session":
        machine = self.start()
        futures: list[Future[Any]] = [self._session, machine]
        wait(futures, return_when="FIRST_COMPLETED")
        if not self._session.done():
            machine.result()  # raises what went wrong
        return self._session.result()

    def await_machine(self) -> None:
        machine, told = self.start(), False
        while wait([machine], _POLL_SECONDS).not_done:
            if self.notice and not told:
                print(self.notice, file=sys.stderr)
                told = True
        machine.result()

    def _load(self) -> None:
        from stlisp.progress import display
        from stlisp.session import Session

        session = Session(output=self._output, observer=display())
        session.pins = {}  # for :save
        self._session.set_result(session)
        self.on_change()
        announce, notices.announce = notices.announce, self._take_notice
        try:
            session.warm_up()
        finally:
            notices.announce = announce
            self._take_notice("")

    def _take_notice(self, notice: str) -> None:
        self.notice = notice
        self.on_change()
