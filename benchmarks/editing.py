"""How long the language server takes to answer, through a client, in files of 200 and 2,000 lines.

python benchmarks/editing.py

Each figure is the median of the server's CPU seconds from an edit to the answer, and then that by the clock.
Each edit comes after a pause, in which the server collects its garbage.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from startup import program

SIZES, RUNS = (200, 2_000), 5
PAUSE_SECONDS = 0.3
WHOLE, HALF = "(define (new{} item) (total1 [item]))\n", "(define (new{} item) (total1 [item\n"
IN_NAME, AFTER_BRACKET = types.Position(0, 26), types.Position(0, 23)


def requests(client, document):
    """Gives, for each row of the table, the first line of the file and the request that follows the edit."""

    def hover():
        return client.text_document_hover_async(types.HoverParams(document, IN_NAME))

    def complete():
        return client.text_document_completion_async(types.CompletionParams(document, AFTER_BRACKET))

    def rename():
        return client.text_document_rename_async(types.RenameParams(document, IN_NAME, "renamed"))

    def reformat():
        options = types.FormattingOptions(2, True)
        return client.text_document_formatting_async(types.DocumentFormattingParams(document, options))

    return {
        "Errors": (WHOLE, None),
        "Errors, with brackets left open": (HALF, None),
        "Hover": (WHOLE, hover),
        "Completion of every name, with brackets left open": (HALF, complete),
        "Formatting": (WHOLE, reformat),
        "Renaming": (WHOLE, rename),
    }


async def main(folder):
    client, published, versions = LanguageClient("benchmark", "1"), asyncio.Queue(), count()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(sys.executable, "-m", "stlisp", "lsp")
    (server,) = psutil.Process().children()
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    uri = Path(folder, "long.stl").as_uri()
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "stlisp", 0, ""))
    )
    await published.get()

    async def seconds(first_line, rest, request):
        edit = types.TextDocumentContentChangeWholeDocument(
            first_line.format(f"{(version := next(versions)):03}") + rest
        )
        document = types.VersionedTextDocumentIdentifier(version, uri)
        await asyncio.sleep(PAUSE_SECONDS)
        while server.status() == psutil.STATUS_RUNNING:
            await asyncio.sleep(0.01)
        cpu, clock = sum(server.cpu_times()[:2]), time.perf_counter()
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [edit]))
        answer = await (request or published.get)()
        taken = sum(server.cpu_times()[:2]) - cpu, time.perf_counter() - clock
        assert answer is not None
        if request:
            await published.get()
        return taken

    print(f"| Seconds from an edit to | {' | '.join(f'{lines:,} lines' for lines in SIZES)} |\n|---|---|---|")
    for name, (first_line, request) in requests(client, types.TextDocumentIdentifier(uri)).items():
        cells = []
        for lines in SIZES:
            runs = [await seconds(first_line, program(lines), request) for _ in range(RUNS)]
            cells.append(", ".join(f"{statistics.median(each):.2f}" for each in zip(*runs, strict=True)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(folder))
