"""Runs a function on the machine and in a database, and compares the two on each row."""

import json
import math
import random
from collections import Counter
from datetime import datetime, timedelta
from uuid import uuid4

import duckdb
import psycopg

from stlisp.export.sql.names import function_name, identifier
from stlisp.export.sql.values import is_enumeration, part_types, sql_type
from stlisp.machine.runtime import UncaughtError
from stlisp.machine.tables import is_date
from stlisp.machine.values import Data, Pinned
from stlisp.types.show import function_parts
from stlisp.types.terms import BOOL, CHAR, FLOAT, INT, LIST, OPTION, STRING, is_a

ERRORS = (
    duckdb.DataError,
    duckdb.InvalidInputException,
    psycopg.DataError,
    psycopg.errors.ProgramLimitExceeded,
)
ULPS = 1e-12  # two libraries' sines and powers may differ in their last digits
SPICE = "'\"\\%_$;-+.,:/()# \t\n0159eEZaéßİΣς中😀٣\u00a0\u0301\u2019\u2212€"


class Raised:
    def __init__(self, error):
        self.error = error

    def __repr__(self):
        return f"raises {self.error}"


class Database:
    """Holds a connection that leaves nothing behind. `address` names PostgreSQL's server."""

    def __init__(self, target, address=None):
        self.target = target
        if target == "duckdb":
            self.connection = duckdb.connect(config={"threads": 1})
        else:
            self.connection = psycopg.connect(
                address,
                autocommit=True,
                prepare_threshold=None,
                cursor_factory=psycopg.RawCursor,
                options="-c jit=off",
            )
        self._schema = f"stlisp_test_{uuid4().hex}"
        self.clear()

    def clear(self):
        """Starts an empty schema, so that no export relies on the helpers of an earlier one."""
        name = self._schema
        self.run(f"DROP SCHEMA IF EXISTS {name} CASCADE; CREATE SCHEMA {name}; SET search_path = {name}")

    def close(self):
        self.run(f"DROP SCHEMA {self._schema} CASCADE")
        self.connection.close()

    def run(self, text):
        cursor = self.connection.execute(text)
        return cursor.fetchall() if cursor.description else None

    def load(self, types, rows):
        """Makes the table `given`. The rows go as JSON, so that none of our own quoting is relied on."""
        names = [f"c{place}" for place in range(len(types))]
        declared = {"id": "BIGINT"} | {
            name: sql_type(each).sql(self.target) for name, each in zip(names, types, strict=True)
        }
        self._records = [
            dict(zip(declared, map(_for_json, [number, *row]), strict=True))
            for number, row in enumerate(rows)
        ]
        if self.target == "duckdb":
            self._source = (
                f"(SELECT unnest(from_json_strict($1::JSON, '{json.dumps([declared])}'), max_depth := 2))"
            )
        else:
            columns = ", ".join(f"{name} {type_}" for name, type_ in declared.items())
            self._source = f"json_to_recordset($1::JSON) AS t({columns})"
        self.connection.execute(
            f"CREATE TABLE given AS SELECT * FROM {self._source}", [json.dumps(self._records)]
        )
        return ", ".join(names)

    def outcomes(self, call, numbers):
        """One error ends a query, so the rows of one that fails are tried alone."""
        chosen = ", ".join(map(str, [-1, *numbers]))
        try:
            return [
                each for _, each in sorted(self.run(f"SELECT id, {call} FROM given WHERE id IN ({chosen})"))
            ]
        except ERRORS:
            return self.outcomes_alone(call, numbers)

    def outcomes_alone(self, call, numbers):
        """Gives each row a query. DuckDB would plan one that reads a table anew each time."""
        if not numbers:
            return []
        self.run(f"PREPARE alone AS SELECT {call} FROM {self._source}")
        outcomes = []
        for number in numbers:
            record = json.dumps([self._records[number]]).replace("'", "''")
            try:
                outcomes += self.run(f"EXECUTE alone('{record}'::JSON)")[0]
            except ERRORS as error:
                outcomes.append(Raised(str(error).partition("\n")[0]))
        self.run("DEALLOCATE alone")
        return outcomes


def _for_json(value):
    if isinstance(value, list):
        return list(map(_for_json, value))
    return repr(value) if isinstance(value, float) else str(value) if isinstance(value, datetime) else value


def leaves(type_):
    types = part_types(type_)
    return [type_] if types is None else [leaf for each in types.values() for leaf in leaves(each)]


def cells(type_, value):
    """Gives a value of the machine's as the columns of a table would hold it."""
    if (types := part_types(type_)) is not None:
        items = value.fields if isinstance(value, Data) else value
        return [cell for pair in zip(types.values(), items, strict=True) for cell in cells(*pair)]
    if is_a(type_, OPTION):
        return cells(type_.arguments[0], *value.fields) if value.fields else [None]
    if is_a(type_, LIST) and type_ != STRING:
        return [[cell for item in value for cell in cells(type_.arguments[0], item)]]
    return [value.variant.name if is_enumeration(type_) else value]


def disturbed(type_, value, chance: random.Random):
    """Gives a value like this one, but perhaps negative, empty, quoted or in another script."""
    if type_ == STRING:
        at, extra = chance.randint(0, len(value)), "".join(chance.choices(SPICE, k=chance.randint(1, 2)))
        arabic = value.translate(str.maketrans("0123456789", "٠١٢٣٤٥٦٧٨٩"))
        edits = [value[:at] + extra + value[at + cut :] for cut in (0, 0, 0, 1, 1)]
        return chance.choice(
            [*edits, value[:at], value[:at] + value[at + 1 :], value.swapcase(), f"-{value}", arabic]
        )
    if type_ == CHAR:
        return chance.choice(SPICE)
    if type_ == INT:
        return chance.choice([-value, -value, 0, value + 1, chance.randint(-12, 12)])
    if type_ == FLOAT:
        return chance.choice(
            [-value, -value, 0.0, value * chance.random(), value + 0.005, round(value) + 0.5, math.nan]
        )
    if is_date(type_):
        return value + timedelta(seconds=chance.uniform(-1e9, 1e9))
    if (types := part_types(type_)) is not None:
        items = zip(types.values(), value.fields if isinstance(value, Data) else value, strict=True)
        changed = tuple(disturbed(*pair, chance) if chance.random() < 0.6 else pair[1] for pair in items)
        return Data(value.variant, changed) if isinstance(value, Data) else changed
    if is_a(type_, LIST):
        kept = value[: chance.randint(0, 2 * len(value))]
        return [
            disturbed(type_.arguments[0], each, chance) if chance.random() < 0.3 else each for each in kept
        ]
    if is_a(type_, OPTION):
        return Data(
            value.variant, tuple(disturbed(type_.arguments[0], each, chance) for each in value.fields)
        )
    return not value if type_ == BOOL else value


class Case:
    """Holds a function, and the rows of a table with what the machine gives for each."""

    def __init__(self, session, name):
        self.session, self.function = session, session.environment.function(name)
        *self.taken, self.result = function_parts(self.function.scheme.type)
        self.columns = [leaf for each in self.taken for leaf in leaves(each)]
        self.rows, self.expected, self.failures = [], [], 0
        self._address = session.compiler.function(self.function)

    def add(self, arguments, most_failures=math.inf):
        runtime = self.session.compiler.runtime
        pinned = [Pinned(runtime, runtime.encode(*pair)) for pair in zip(self.taken, arguments, strict=True)]
        try:
            word = runtime.call(self._address, [each.word for each in pinned], 1_000_000)
            outcome = cells(self.result, runtime.decode(self.result, word))
        except UncaughtError as uncaught:
            outcome = Raised(uncaught.error.variant.name)
            if outcome.error.startswith("Too-Much") or self.failures >= most_failures:
                return
            self.failures += 1
        self.rows.append([cell for pair in zip(self.taken, arguments, strict=True) for cell in cells(*pair)])
        self.expected.append(outcome)

    def add_nulls(self, count):
        """Copies rows with NULL in a column that needs a value."""
        needed = [place for place, type_ in enumerate(self.columns) if not is_a(type_, OPTION)]
        for number, row in enumerate(self.rows[-count:] if needed else []):
            gap = needed[number % len(needed)]
            self.rows.append([None if place == gap else cell for place, cell in enumerate(row)])
            self.expected.append([None] * len(leaves(self.result)))

    def compare(self, database, text):
        """Runs the exported text. Gives a count of each verdict, and the rows that do not agree."""
        database.clear()
        database.run(text)
        columns, verdicts, faults = database.load(self.columns, self.rows), Counter(), []
        raising = [number for number, each in enumerate(self.expected) if isinstance(each, Raised)]
        others = [number for number, each in enumerate(self.expected) if not isinstance(each, Raised)]
        for place, part in enumerate(part_types(self.result) or [""]):
            name = function_name(
                f"{self.function.name}-{part}" if part else self.function.name, database.target
            )
            call = f"{identifier(name, database.target).sql(database.target)}({columns})"
            got = database.outcomes(call, others) + database.outcomes_alone(call, raising)
            for number, outcome in zip(others + raising, got, strict=True):
                wanted = self.expected[number]
                verdicts[
                    verdict := _verdict(wanted if isinstance(wanted, Raised) else wanted[place], outcome)
                ] += 1
                if verdict not in ("same value", "both raise"):
                    faults.append((verdict, self.rows[number], wanted, outcome))
        return verdicts, faults


def _verdict(wanted, got):
    if isinstance(got, Raised):
        return "both raise" if isinstance(wanted, Raised) else "only SQL raises"
    if isinstance(wanted, Raised):
        return "64 bits" if wanted.error == "Integer-Overflow" else "only the machine raises"
    return "same value" if _is_same(wanted, got) else "other value"


def _is_same(wanted, got):
    if isinstance(wanted, list):
        return isinstance(got, list) and len(wanted) == len(got) and all(map(_is_same, wanted, got))
    if isinstance(wanted, float):
        return isinstance(got, float) and (
            math.isclose(wanted, got, rel_tol=ULPS) or (wanted != wanted and got != got)
        )
    return isinstance(wanted, type(got)) and wanted == got
