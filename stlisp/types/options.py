"""Declares the options of `evolve` and of reading data, in one table for checking and completion."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from stlisp import limits
from stlisp.diagnostics import Diagnostic, Error, Span, Stage
from stlisp.syntax.datum import Datum, Symbol
from stlisp.syntax.macros import is_keyword
from stlisp.types.hints import suggest


class Takes(Enum):
    """Says what follows an option, as its help shows it."""

    ROWS = "[(ARG ... => RESULT) ...]"
    INPUTS = "[(ARG ...) ...]"
    SCORE = "EXPR"
    FUNCTION = "FUNCTION"
    WHOLE = "N"
    NUMBER = "X"
    TEXT = '"text"'
    WHOLES = "[N ...]"
    TEXTS = '["text" ...]'
    WEIGHTS = '[X ...] or "column"'
    CHOICE = "NAME"
    BLOCKS = "(BLOCK ...)"
    TYPES = "(TYPE ...)"
    BODY = "BODY"
    BODIES = "(BODY ...)"
    DIGEST = '"digest"'


@dataclass(frozen=True)
class Option:
    name: str
    takes: Takes
    doc: str
    least: float = -math.inf
    most: float = math.inf
    exclusive: bool = False  # whether `least` itself is refused
    choices: tuple[str, ...] = ()

    @property
    def field(self) -> str:
        """Gives the option's name in Python."""
        return self.name[1:].replace("-", "_")

    def check(self, value: object, span: Span) -> None:
        """Refuses a number that is out of range."""
        if not isinstance(value, int | float):
            return
        if not math.isfinite(value):
            wanted = "a finite number"
        elif value < self.least or (self.exclusive and value == self.least):
            wanted = f"{'more than' if self.exclusive else 'at least'} {self.least:,}"
        elif value > self.most:
            wanted = f"at most {self.most:,}"
        else:
            return
        raise Error.at(Stage.USAGE, f"{self.name} must be {wanted}, but this is {value}", span)

    def choice(self, datum: Datum) -> str:
        if isinstance(datum, Symbol) and datum.name in self.choices:
            return datum.name
        raise Error.at(Stage.SYNTAX, f"{self.name} is one of {', '.join(self.choices)}", datum.span)


# Strategy S is the module `stlisp.search.S`. The first is the default.
STRATEGIES = ("auto", "montana", "steps", "random")

_DEPTH = limits.PROGRAM_DEPTH
_TABLE = (
    Option(":examples", Takes.ROWS, "Rows that must all hold"),
    Option(":like", Takes.FUNCTION, "A reference, with which every result must agree"),
    Option(":ensures", Takes.FUNCTION, "A property of the arguments and the result, which must always hold"),
    Option(":inputs", Takes.INPUTS, "Rows without results, which the function is meant for"),
    Option(":data", Takes.ROWS, "Rows to fit as well as possible"),
    Option(":target", Takes.TEXT, "The column of a data file that holds the result"),
    Option(":weights", Takes.WEIGHTS, "How much each row of :data counts"),
    Option(":sigma", Takes.WEIGHTS, "The known error of each result in :data"),
    Option(":units", Takes.TEXTS, "The unit of an input or of the result, as in speed=m/s"),
    Option(":holdout", Takes.NUMBER, "The share of :data that only chooses the result", 0, 0.9),
    Option(":tolerance", Takes.NUMBER, "The relative difference within which floats match", 0, 1),
    Option(":confidence", Takes.NUMBER, "How likely a fit to the examples must be, for it to be bound", 0, 1),
    Option(":minimize", Takes.SCORE, "A score to make small, in which the name is the candidate"),
    Option(":maximize", Takes.SCORE, "A score to make large, in which the name is the candidate"),
    Option(":goal", Takes.NUMBER, "The score that must be reached"),
    Option(":using", Takes.BLOCKS, "Exactly these building blocks"),
    Option(":also", Takes.BLOCKS, "Blocks to add to the default ones"),
    Option(":without", Takes.BLOCKS, "Blocks to take from the default ones"),
    Option(":locals", Takes.TYPES, "Variables, read by get-var-i and written by set-var-i"),
    Option(":sketch", Takes.BODY, "The body, with ? for each part to learn"),
    Option(":start", Takes.BODIES, "Bodies to begin from"),
    Option(":seconds", Takes.NUMBER, "The time to search for", 0, exclusive=True),
    Option(":evaluations", Takes.WHOLE, "How many candidates to run", 1),
    Option(":generations", Takes.WHOLE, "How many generations to breed", 1),
    Option(":seed", Takes.WHOLE, "One seed gives one result"),
    Option(":step-limit", Takes.WHOLE, "Loop passes and calls allowed in one call of a candidate", 1),
    Option(":strategy", Takes.CHOICE, "The search algorithm", choices=STRATEGIES),
    Option(":population", Takes.WHOLE, "How many programs are kept", 2, limits.POPULATION),
    Option(":parent-scalar", Takes.NUMBER, "A parent's chance over that of the next better", 0, 1, True),
    Option(":initial-depth", Takes.WHOLE, "The depth of the first programs", 1, _DEPTH),
    Option(":mutation-depth", Takes.WHOLE, "The depth of the parts that mutation grows", 1, _DEPTH),
    Option(":max-depth", Takes.WHOLE, "The greatest depth of a program", 1, _DEPTH),
    Option(":min-depth", Takes.WHOLE, "The depth below which steps only adds conditions", 1, _DEPTH),
    Option(":parsimony", Takes.NUMBER, "What each node costs in selection", 0),
    Option(":depth-control", Takes.CHOICE, "How steps limits depth", choices=("depth", "basic", "gp")),
    Option(":workers", Takes.WHOLE, "How many cores search", 1, limits.WORKERS),
    Option(":cluster", Takes.TEXT, "The address of a Dask scheduler"),
    Option(":checkpoint", Takes.TEXT, "A file to save the search in, and to resume it from"),
    Option(":log", Takes.TEXT, "A CSV file for the statistics of each generation"),
    Option(":learned", Takes.BODY, "The body to bind with no search, while it meets the specification"),
    Option(":checked", Takes.DIGEST, "What stlisp pin last found :learned good for"),
)
_READING = (
    Option(":encoding", Takes.TEXT, "A data file's encoding, such as cp1252, if it is not UTF-8"),
    Option(":separator", Takes.TEXT, "What is between a data file's cells: a character, tab, space or none"),
    Option(":quote", Takes.TEXT, "The mark around a data file's cells, or an empty text for none"),
    Option(":header", Takes.WHOLE, "The row of a data file that names the columns, or 0 for none", 0),
    Option(":skip", Takes.WHOLES, "Rows of a data file to leave out, by number"),
    Option(":totals", Takes.CHOICE, "What to do with rows that look like totals", choices=("skip", "keep")),
    Option(":decimal", Takes.TEXTS, "A data file's decimal mark, or one column's, as in price=,"),
    Option(
        ":missing", Takes.TEXTS, "Texts that stand for no value. An empty one makes NA a word among words"
    ),
    Option(
        ":case", Takes.CHOICE, "Whether letter case tells a file's values apart", choices=("exact", "ignore")
    ),
    Option(":key", Takes.TEXT, "The key of a JSON object that holds the rows, such as result.items"),
    Option(":sheet", Takes.TEXT, "The sheet of a workbook that holds the rows"),
)
READING_OPTIONS = {option.name: option for option in _READING}
OPTIONS = {option.name: option for option in _TABLE} | READING_OPTIONS

OBJECTIVES = (":data", ":minimize", ":maximize")
ORACLES = (":like", ":ensures")
CONSTRAINTS = (":using", ":without", ":sketch")
PINNING = (":learned", ":checked")
_EXCLUSIVE = (
    (*OBJECTIVES, *ORACLES, ":confidence"),
    (*OBJECTIVES, ":inputs"),
    (":weights", ":sigma"),
    (":using", ":also"),
    (":using", ":without"),
)
_ROWS = (":data", ":examples")
_NEEDS = {":goal": OBJECTIVES, ":holdout": (":data",), ":target": _ROWS, ":tolerance": (*_ROWS, ":like")}
_NEEDS |= {
    ":confidence": (":examples",),
    ":inputs": (":examples", *ORACLES),
    ":weights": (":data",),
    ":sigma": (":data",),
    ":units": (":data",),
}

# Options that have an effect only under some choices of another option, whose first choice is its default.
_BREEDING = ("auto", "montana", "steps")
_ONLY_UNDER = (
    (":confidence", ":strategy", ("auto",)),
    (":parent-scalar", ":strategy", ("montana",)),
    (":mutation-depth", ":strategy", _BREEDING),
    (":parsimony", ":strategy", _BREEDING),
    (":depth-control", ":strategy", ("steps",)),
    (":min-depth", ":strategy", ("steps",)),
    (":min-depth", ":depth-control", ("depth",)),
    (":mutation-depth", ":depth-control", ("depth", "basic")),
)


def read_options(written: Sequence[Datum], span: Span) -> dict[str, Datum]:
    """Gives each option's value by its name, and raises unless the options make sense together."""
    names, values = paired(written, "evolve", OPTIONS)
    _check_together(names, span)
    _refuse_ignored(names, values)
    return values


def paired(
    written: Sequence[Datum], owner: str, known: Mapping[str, Option]
) -> tuple[dict[str, Symbol], dict[str, Datum]]:
    """Gives the symbol and the value of each option that the form called `owner` is given, by name."""
    names: dict[str, Symbol] = {}
    values: dict[str, Datum] = {}
    for index in range(0, len(written), 2):
        name, value = _option_name(written[index], owner, known), written[index + 1 : index + 2]
        if not value or (isinstance(value[0], Symbol) and is_keyword(value[0])):
            hint = f"write {name.name} {OPTIONS[name.name].takes.value}"
            raise Error.at(Stage.SYNTAX, f"{name.name} has no value", name.span, hint)
        if name.name in names:
            raise _conflict(f"{name.name} is given twice", names[name.name], name)
        names[name.name], values[name.name] = name, value[0]
    return names, values


def _option_name(datum: Datum, owner: str, known: Mapping[str, Option]) -> Symbol:
    if not isinstance(datum, Symbol):
        hint = "evolve has options in place of a body, each with one value, as in :examples [(1 => 2)]"
        hint = hint if owner == "evolve" else ""
        raise Error.at(Stage.SYNTAX, "expected an option", datum.span, hint)
    if datum.name not in known:
        hint = suggest(datum.name, known) or f"the options are {' '.join(known)}"
        raise Error.at(Stage.SYNTAX, f"{owner} has no option {datum.name}", datum.span, hint)
    return datum


def _conflict(message: str, first: Symbol, second: Symbol) -> Error:
    return Error(Diagnostic(Stage.SYNTAX, message, second.span, related=((first.span, "given here"),)))


def _check_together(names: dict[str, Symbol], span: Span) -> None:
    if names.keys().isdisjoint((":examples", *ORACLES, *OBJECTIVES)):
        hint = "add :examples, :like, :ensures, :data, :minimize or :maximize"
        raise Error.at(Stage.SYNTAX, "this evolve does not say what to learn", span, hint)
    for group in _EXCLUSIVE:
        given = [symbol for name, symbol in names.items() if name in group]
        if len(given) > 1:
            raise _conflict(f"{given[1].name} cannot go with {given[0].name}", given[0], given[1])
    for name, needed in _NEEDS.items():
        if name in names and names.keys().isdisjoint(needed):
            raise Error.at(Stage.SYNTAX, f"{name} needs {_any_of(needed)}", names[name].span)


def _refuse_ignored(names: dict[str, Symbol], values: dict[str, Datum]) -> None:
    for name, chooser, heeding in _ONLY_UNDER:
        option = OPTIONS[chooser]
        chosen = option.choice(values[chooser]) if chooser in values else option.choices[0]
        if name in names and chosen not in heeding:
            message = f"{name} is an option of {chooser} {_any_of(heeding)}, and {chosen} would ignore it"
            hint = f"remove {name}, or write {chooser} {heeding[0]}"
            raise Error.at(Stage.SYNTAX, message, names[name].span, hint)


def _any_of(names: Sequence[str]) -> str:
    return " or ".join(filter(None, (", ".join(names[:-1]), names[-1])))
