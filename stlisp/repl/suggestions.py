"""Says what could be typed at the end of a text, and how it is used. The REPL and editors share this."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from stlisp.repl.cursor import OpenForm, open_forms, tokens_of
from stlisp.types.options import OPTIONS, Option

if TYPE_CHECKING:
    from stlisp.types.describe import Description
    from stlisp.types.namespace import Namespace

Offer = tuple[str, str]  # a word, and what is said beside it
Describer = Callable[[str], list["Description"]]


def offers(text: str, word: str, namespace: "Namespace | None", describe: Describer) -> list[Offer]:
    """Gives the completions of the word that ends a text, shortest first."""
    forms = open_forms(text)
    option = option_at(text.removesuffix(word), forms)
    found: Iterable[Offer]
    if option and option.choices:
        found = [(choice, "") for choice in option.choices]
    elif not word.startswith(":"):
        names = dict.fromkeys(_names(text.removesuffix(word), forms, namespace))
        found = [(name, _types(describe(name))) for name in names if name.startswith(word)]
    elif not forms or forms[-1].head == "evolve":
        found = [(name, option.doc) for name, option in OPTIONS.items()]
    else:
        found = [(":where", "The classes of the type variables")]
    return starting_with(word, found)


def starting_with(word: str, found: Iterable[Offer]) -> list[Offer]:
    return sorted((each for each in found if each[0].startswith(word)), key=lambda each: (len(each[0]), each))


def _names(text: str, forms: list[OpenForm], namespace: "Namespace | None") -> Iterator[str]:
    """Yields the top-level names, and the words of the form being typed, which include its variables."""
    typed = text[forms[0].start :] if forms else ""
    yield from (typed[start:end] for kind, start, end in tokens_of(typed) if kind == "SYMBOL")
    if namespace:
        yield from (*namespace.names(), *namespace.type_names())


def _types(descriptions: list["Description"]) -> str:
    return " or ".join(each.type or each.kind for each in descriptions)


def option_at(text: str, forms: list[OpenForm]) -> Option | None:
    """Finds the option of an `evolve` whose value is next, or is being typed."""
    if not forms or forms[-1].head != "evolve":
        return None
    words = [text[start:end] for start, end in forms[-1].items if end < len(text)]
    return OPTIONS.get(words[-1]) if words else None


def option_usage(option: Option) -> str:
    return f"{option.name} {' | '.join(option.choices) or option.takes.value}"


def usage_at(text: str, describe: Describer) -> tuple[str, tuple[int, int] | None, str] | None:
    """Gives the usage of the option or call that a text ends in, the argument's place, and the help."""
    forms = open_forms(text)
    if option := option_at(text, forms):
        return option_usage(option), None, option.doc
    for form in reversed(forms):
        for description in describe(form.head) if form.head else ():
            signature = description.signature.replace("\n", "  or  ")
            return signature, _place_of(form.argument_at(len(text)), description), description.doc
    return None


def _place_of(argument: int, description: "Description") -> tuple[int, int] | None:
    if not 0 <= argument < len(description.arguments):
        return None
    start = len(f"({description.name} ") + sum(len(each) + 1 for each in description.arguments[:argument])
    return start, start + len(description.arguments[argument])
