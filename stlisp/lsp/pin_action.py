"""Carries out the action that runs an `evolve` and pins it. Only this runs any of the user's code."""

import asyncio
import json
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from uuid import uuid4

from lsprotocol import types

from stlisp.background import child_environment, python_running
from stlisp.diagnostics import Source, Span
from stlisp.lsp.documents import Documents

PIN, STOP = "stlisp.pin", "stlisp.stopPinning"
_BYTES_AT_ONCE = 1 << 16


class Pinner:
    """Runs at most one search for each document. The server goes on answering meanwhile."""

    def __init__(self, documents: Documents) -> None:
        self._documents, self._server = documents, documents.server
        self.running: dict[str, asyncio.Task[None]] = {}

    def start(self, uri: str, offset: int) -> None:
        if unsaved := self._documents.analysis(uri).unsaved_imports():
            self._say(
                types.MessageType.Warning,
                f"Save {unsaved[0].name} first, since a run reads it from the disk.",
            )
        elif uri not in self.running:
            self.running[uri] = asyncio.create_task(self._pin(uri, self._documents.source(uri), offset))
            self.running[uri].add_done_callback(lambda _: self.running.pop(uri))

    def stop(self, uri: str) -> None:
        if uri in self.running:
            self.running[uri].cancel()

    def _say(self, kind: types.MessageType, text: str) -> None:
        self._server.window_show_message(types.ShowMessageParams(kind, text))

    async def _pin(self, uri: str, source: Source, offset: int) -> None:
        async with self._progress(uri) as report:
            answer = await _run(source, offset, report)
        if isinstance(answer, str):
            self._say(types.MessageType.Error, answer)
        elif not answer:
            self._say(types.MessageType.Info, "This evolve is pinned already, and its body still holds.")
        elif not await self._apply(uri, source, answer):
            found = "\n".join(text.strip() for _, _, text in answer)
            message = f"Nothing was pinned, since the text has changed. The search found:\n{found}"
            self._say(types.MessageType.Warning, message)

    async def _apply(self, uri: str, source: Source, edits: list[tuple[int, int, str]]) -> bool:
        if self._documents.source(uri).text != source.text:
            return False
        edit = self._documents.workspace_edit((Span(source, start, end), text) for start, end, text in edits)
        result = await self._server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, "Pin"))
        return result.applied

    @asynccontextmanager
    async def _progress(self, uri: str) -> AsyncIterator[Callable[[str], None]]:
        """Gives a function that logs what the run prints, and shows its last line if the editor can."""
        window, progress, token = (
            self._server.client_capabilities.window,
            self._server.work_done_progress,
            str(uuid4()),
        )
        is_shown = bool(window and window.work_done_progress)

        def report(text: str) -> None:
            self._server.window_log_message(types.LogMessageParams(types.MessageType.Log, text))
            if is_shown:
                progress.report(token, types.WorkDoneProgressReport(message=text.rpartition("\n")[2].strip()))

        if is_shown:
            await progress.create_async(token)
            progress.begin(token, types.WorkDoneProgressBegin("Pinning", cancellable=True))
            progress.tokens[token].add_done_callback(lambda _: self.stop(uri))
        try:
            yield report
        finally:
            if is_shown:
                progress.end(token, types.WorkDoneProgressEnd())


async def _run(
    source: Source, offset: int, report: Callable[[str], None]
) -> list[tuple[int, int, str]] | str:
    """Gives the edits, or the text of an error."""
    command = python_running("stlisp.lsp.pin_process", "-X", "utf8")
    process = await asyncio.create_subprocess_exec(
        *command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=child_environment()
    )
    assert process.stdin and process.stdout and process.stderr
    output = asyncio.ensure_future(process.stdout.read())
    try:
        request = json.dumps([source.name, source.text, source.path and str(source.path), offset])
        process.stdin.write(f"{request}\n".encode())
        while printed := await process.stderr.read(_BYTES_AT_ONCE):
            report(printed.decode(errors="replace").rstrip())
        if status := await process.wait():
            return f"Nothing was pinned, since the search ended with status {status}. The log has more."
        answer: list[tuple[int, int, str]] | str = json.loads((await output).splitlines()[-1])
        return answer
    finally:
        process.stdin.close()
        with suppress(ProcessLookupError):
            process.kill()
