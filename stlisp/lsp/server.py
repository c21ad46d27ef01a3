"""Answers an editor's requests, with a function for each."""

import gc
import os
import re
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from stlisp.diagnostics import Error, Span
from stlisp.lsp import renaming
from stlisp.lsp.documents import Documents
from stlisp.lsp.pin_action import PIN, STOP, Pinner
from stlisp.recursion import deep_recursion
from stlisp.repl.cursor import last_token
from stlisp.repl.suggestions import offers, usage_at
from stlisp.session import standard_library
from stlisp.syntax.formatter import format_source
from stlisp.types.describe import Description

F = TypeVar("F", bound=Callable[..., Any])

_KINDS = {
    "function": types.CompletionItemKind.Function,
    "variable": types.CompletionItemKind.Variable,
    "constructor": types.CompletionItemKind.Constructor,
    "field": types.CompletionItemKind.Field,
    "form": types.CompletionItemKind.Keyword,
    "macro": types.CompletionItemKind.Keyword,
    "type": types.CompletionItemKind.Class,
}
_FEATURES: list[tuple[str, object, Callable[..., Any]]] = []


def _feature(method: str, options: object = None) -> Callable[[F], F]:
    def register(handler: F) -> F:
        _FEATURES.append((method, options, handler))
        return handler

    return register


class Server(LanguageServer):
    def __init__(self, version: str) -> None:
        super().__init__("stlisp", version, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.documents = Documents(self)
        self.pinner = Pinner(self.documents)
        for method, options, handler in _FEATURES:
            self.feature(method, options)(self._answering(handler))
        self.command(PIN)(lambda uri, offset: self.pinner.start(uri, offset))  # pygls marks what it is given
        self.command(STOP)(lambda uri: self.pinner.stop(uri))

    def _answering(self, handler: Callable[["Server", Any], Any]) -> Callable[[Any], Any]:
        def answer(params: Any) -> Any:
            try:
                with deep_recursion():
                    return handler(self, params)
            except Error as error:
                raise JsonRpcException(
                    error.diagnostics[0].message, types.LSPErrorCodes.RequestFailed
                ) from None

        return answer


def serve(version: str) -> None:
    server = Server(version)
    standard_library()
    gc.freeze()  # or each full collection would go through all that has been imported
    server.start_io(stdout=os.fdopen(os.dup(sys.stdout.fileno()), "wb"))  # pygls closes what it is given


@_feature(types.TEXT_DOCUMENT_DID_OPEN)
def _open(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    document = params.text_document
    server.documents.update(document.uri, document.text, document.version)


@_feature(types.TEXT_DOCUMENT_DID_CHANGE)
def _change(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    for change in params.content_changes[-1:]:
        server.documents.update(params.text_document.uri, change.text, params.text_document.version)


@_feature(types.TEXT_DOCUMENT_DID_SAVE)
def _save(server: Server, _: types.DidSaveTextDocumentParams) -> None:
    server.documents.publish_soon()


@_feature(types.TEXT_DOCUMENT_DID_CLOSE)
def _close(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.pinner.stop(params.text_document.uri)
    server.documents.close(params.text_document.uri)


def _fenced(text: str, language: str = "text") -> str:
    """A docstring stays text, since Markdown in an imported one could have the editor fetch an image."""
    fence = "`" + max(["``", *re.findall("`+", text)], key=len)
    return f"{fence}{language}\n{text}\n{fence}\n" if text else ""


def _markup(text: str) -> types.MarkupContent:
    return types.MarkupContent(types.MarkupKind.Markdown, text)


@_feature(types.TEXT_DOCUMENT_HOVER)
def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    analysis, offset = server.documents.at(params.text_document.uri, params.position)
    symbol = analysis.symbol_at(offset)
    if not symbol or not (descriptions := analysis.describe_symbol(symbol, offset)):
        return None
    text = "".join(_fenced(each.signature, "stlisp") + _fenced(each.doc) for each in descriptions)
    return types.Hover(_markup(text), server.documents.range(symbol.span))


# To an editor a hyphen ends a word, and so would close the menu in the middle of a name.
@_feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=[":", ".", "-"]))
def _complete(server: Server, params: types.CompletionParams) -> list[types.CompletionItem]:
    analysis, offset = server.documents.at(params.text_document.uri, params.position)
    text = analysis.typed_before(offset)
    kind, word = last_token(text)
    if kind in ("", "OPEN_PAREN", "OPEN_BRACKET"):
        word = ""
    elif kind != "SYMBOL" or word == "-":
        return []
    replaced = server.documents.range(Span(analysis.source, offset - len(word), offset))
    described: dict[str, list[Description]] = {}

    def item(name: str, detail: str) -> types.CompletionItem:
        found = types.CompletionItem(name, detail=detail, text_edit=types.TextEdit(replaced, name))
        for description in described.get(name, [])[:1]:
            found.kind = _KINDS[description.kind]
            found.documentation = _markup(_fenced(description.doc)) if description.doc else None
        return found

    def describe(name: str) -> list[Description]:
        return described.setdefault(name, analysis.describe(name, offset))

    return [item(*offer) for offer in offers(text, word, analysis.survey.namespace, describe)]


@_feature(types.TEXT_DOCUMENT_SIGNATURE_HELP, types.SignatureHelpOptions(trigger_characters=[" "]))
def _signature(server: Server, params: types.SignatureHelpParams) -> types.SignatureHelp | None:
    analysis, offset = server.documents.at(params.text_document.uri, params.position)
    usage = usage_at(analysis.typed_before(offset), lambda name: analysis.describe(name, offset))
    if usage is None:
        return None
    label, argument, doc = usage
    signature = types.SignatureInformation(label, _markup(_fenced(doc)) if doc else None)
    if argument:
        start, end = (server.workspace.position_codec.client_num_units(label[:at]) for at in argument)
        signature.parameters = [types.ParameterInformation((start, end))]
    return types.SignatureHelp([signature], active_signature=0, active_parameter=0)


@_feature(types.TEXT_DOCUMENT_DEFINITION)
def _definition(server: Server, params: types.DefinitionParams) -> types.Location | None:
    analysis, offset = server.documents.at(params.text_document.uri, params.position)
    found = analysis.occurrence_at(offset)
    return found and server.documents.location(found.origin)


@_feature(types.TEXT_DOCUMENT_PREPARE_RENAME)
def _prepare_rename(server: Server, params: types.PrepareRenameParams) -> types.Range:
    analysis, offset = server.documents.at(params.text_document.uri, params.position)
    return server.documents.range(renaming.renamable(analysis, offset).span)


@_feature(types.TEXT_DOCUMENT_RENAME, types.RenameOptions(prepare_provider=True))
def _rename(server: Server, params: types.RenameParams) -> types.WorkspaceEdit:
    documents, name = server.documents, params.new_name.removeprefix(".")  # as a field may be given
    analysis, offset = documents.at(params.text_document.uri, params.position)
    spans = renaming.rename(analysis, offset, name, documents.programs(), documents.unsaved)
    return documents.workspace_edit((span, name) for span in spans)


@_feature(types.TEXT_DOCUMENT_FORMATTING)
def _format(server: Server, params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
    uri = params.text_document.uri
    source = server.documents.source(uri)
    try:
        text = format_source(source)
    except Error:  # which is on the screen already, and must not get in the way of saving
        return None
    whole = Span(source, 0, len(source.text))
    return [] if text == source.text else [server.documents.text_edit(uri, whole, text)]


@_feature(types.TEXT_DOCUMENT_CODE_ACTION)
def _actions(server: Server, params: types.CodeActionParams) -> list[types.Command]:
    uri = params.text_document.uri
    if params.context.only:  # as when an editor applies fixes on saving, which must run nothing
        return []
    if uri in server.pinner.running:
        return [types.Command("Stop the search", STOP, arguments=[uri])]
    analysis, offset = server.documents.at(uri, params.range.start)
    if not analysis.errors and any(scope.is_written_at(offset) for scope in analysis.survey.unit.scopes):
        return [types.Command("Run this evolve and pin it", PIN, arguments=[uri, offset])]
    return []
