"""Columns of texts, numbers and dates, as the stage of transformation learns them."""

import random
import re
from datetime import datetime
from functools import partial
from itertools import product

import pytest

from stlisp.diagnostics import Error
from stlisp.machine.dates import MONTHS
from stlisp.search.transform.date_patterns import readings
from stlisp.search.transform.meanings import MEANINGS
from stlisp.search.transform.operations import Name, by_rows
from stlisp.syntax.datum import Char
from stlisp.syntax.printer import literal_text

TYPES = {str: "String", int: "Int", float: "Float", datetime: "Date"}


def written(value):
    if isinstance(value, tuple):
        return f"[{' '.join(map(written, value))}]"
    if isinstance(value, Name):
        return str(value)
    return f'(date "{value.isoformat()}")' if isinstance(value, datetime) else literal_text(value)


def evolve(rows, options=""):
    *types, result = (TYPES[type(each)] for each in rows[0])
    header = " ".join(f"({name} {type_})" for name, type_ in zip("stu", types, strict=False))
    examples = " ".join(f"({' '.join(map(written, row[:-1]))} => {written(row[-1])})" for row in rows)
    return f"(evolve (f {header}) -> {result} :examples [{examples}] :evaluations 150000 {options})"


def learn(lab, rows, options=""):
    lab(evolve(rows, options))
    return lambda *arguments: lab(f"(f {' '.join(map(written, arguments))})")


# The last row of each is held out.
TASKS = {
    "a field from the end": [
        ("12 Main St, Springfield, IL 62704", "Springfield"),
        ("500 5th Ave, Apt 4, New York, NY 10110", "New York"),
        ("1 Long Loop, Dover, DE 19901", "Dover"),
        ("7 Zinnia Way, Unit 2, Albany, WA 98101", "Albany"),
    ],
    "two dates compared": [
        ("2021-03-04", "2021-03-09", "late"),
        ("2020-11-30", "2020-02-01", "on time"),
        ("2019-07-15", "2022-01-02", "late"),
        ("2023-01-20", "2022-12-25", "on time"),
        ("2018-05-06", "2018-06-01", "late"),
        ("2021-08-17", "2021-08-03", "on time"),
        ("2022-10-09", "2022-10-10", "late"),
        ("2017-04-28", "2017-03-29", "on time"),
        ("2024-02-28", "2024-03-01", "late"),
    ],
    "a date read and written": [
        ("3 Mar 2021", "2021-03-03"),
        ("14 Jul 1999", "1999-07-14"),
        ("9 September 2010", "2010-09-09"),
    ],
    "a month of a timestamp": [
        ("2019-03-07T10:15:00Z", "Mar 2019"),
        ("2021-11-23T08:00:10Z", "Nov 2021"),
        ("1987-05-01T23:59:59Z", "May 1987"),
    ],
    "dates of two forms": [
        ("31/01/2020", "Fri 31 Jan"),
        ("March 4, 2021", "Thu 4 Mar"),
        ("05/11/2019", "Tue 5 Nov"),
        ("June 22, 2018", "Fri 22 Jun"),
        ("02/03/2024", "Sat 2 Mar"),
    ],
    "a slot around a time": [
        ("3:12 PM", "3:00PM-3:30PM"),
        ("10:47 AM", "10:30AM-11:00AM"),
        ("7:29 AM", "7:00AM-7:30AM"),
        ("11:45 PM", "11:30PM-12:00AM"),
    ],
    "a date shifted by a count": [
        ("2021-01-31", 1, "2021-02-28"),
        ("2019-06-15", 18, "2020-12-15"),
        ("2020-03-02", 12, "2021-03-02"),
        ("2023-11-30", 3, "2024-02-29"),
    ],
    "a date as the result": [
        ("25.12.2020", datetime(2020, 12, 25)),
        ("03.04.1999", datetime(1999, 4, 3)),
        ("1.2.2003", datetime(2003, 2, 1)),
    ],
    "days between dates": [
        (datetime(2020, 1, 5), datetime(2020, 3, 1), 56),
        (datetime(2019, 7, 1), datetime(2019, 7, 18), 17),
        (datetime(2021, 12, 25), datetime(2022, 4, 2), 98),
        (datetime(2000, 1, 1), datetime(2001, 1, 1), 366),
    ],
    "mixed units": [("2h 5m", 125), ("1h 30m", 90), ("0h 45m", 45), ("10h 0m", 600), ("4h 59m", 299)],
    "an amount": [
        ("1234.5", "$1,234.50"),
        ("7", "$7.00"),
        ("0.125", "$0.13"),
        ("9876543.215", "$9,876,543.22"),
    ],
    "a range around a number": [
        ("112", "101-125"),
        ("47", "26-50"),
        ("260", "251-275"),
        ("1033", "1026-1050"),
        ("88", "76-100"),
        ("613", "601-625"),
    ],
    "a form that one row shows": [
        ("ada ito", "Ito, A."),
        ("JOSE LOVELACE", "Lovelace, J."),
        ("Sam Smith", "Smith, S."),
        ("lee, ada", "Lee, A."),
        ("young, Zed", "Young, Z."),
    ],
    "a case for each form": [
        ("ada ito", "Ito, A."),
        ("JOSE LOVELACE", "Lovelace, J."),
        ("Sam Smith", "Smith, S."),
        ("lee, ada", "Lee, A."),
        ("bo zhang", "Zhang, B."),
        ("OKAFOR, CHI", "Okafor, C."),
        ("young, Zed", "Young, Z."),
    ],
    "a part that may be missing": [
        ("Emma (1815) by Austen", "1815"),
        ("Beloved by Morrison", ""),
        ("Ulysses (1922)", "1922"),
        ("Middlemarch", ""),
        ("Dune (1965) by Herbert", "1965"),
        ("Catch 22 by Heller", ""),
        ("Kim (1901)", "1901"),
    ],
}


@pytest.mark.parametrize("rows", TASKS.values(), ids=TASKS)
def test_a_few_rows_teach_a_transformation(lab, rows):
    *arguments, result = rows[-1]
    assert learn(lab, rows[:-1])(*arguments) == result


def test_months_are_looked_up_and_another_text_is_an_error(lab):
    f = learn(lab, [(name[:3], number) for number, name in enumerate(MONTHS, 1)])
    assert f("Oct") == 10
    with pytest.raises(Error):
        f("Foo")


def test_a_table_serves_a_closed_set_and_fails_on_any_other_key(lab):
    names = {"N": "Oslo", "S": "Rome", "E": "Kyiv", "W": "Cork"}
    f = learn(lab, [(f"{key}-{7 * number}", names[key]) for number, key in enumerate("NSEWWNESSNWE")])
    assert f("W-1234") == "Cork"
    with pytest.raises(Error, match='no example has "X"'):
        f("X-1")


def test_an_impossible_date_is_an_error(lab):
    f = learn(lab, [("13/04/2021", "Apr 13"), ("02/11/2020", "Nov 2"), ("30/01/1999", "Jan 30")])
    with pytest.raises(Error):
        f("31/04/2021")


def test_the_day_and_the_month_are_not_told_apart_on_a_guess(lab):
    rows = [("01/01/2020", "1 Jan 2020"), ("05/05/2021", "5 May 2021"), ("12/12/1999", "12 Dec 1999")]
    with pytest.raises(Error, match="do not settle"):
        learn(lab, rows, ':inputs ["03/04/2021"]')
    assert learn(lab, rows, ':inputs ["03/04/2021" "25/04/2021"]')("03/04/2021") == "3 Apr 2021"
    assert learn(lab, rows, ':inputs ["03/04/2021" "04/25/2021"]')("03/04/2021") == "4 Mar 2021"


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        ("03/04/2021", ["%d/%m/%Y", "%m/%d/%Y"]),
        ("Tue Jan 5 10:11:12 2021", ["%a %b %d %H:%M:%S %Y"]),
        ("2021-06-12T07:40:35.123+02:00", ["%Y-%m-%dT%H:%M:%S.%f%z"]),
        ("5th of March, 2020", ["%o of %B, %Y"]),
        ("10.30 am", ["%I.%M %p"]),
        ("08:00-14:30", []),
        ("13/13/2021", []),
    ],
)
def test_a_text_has_the_patterns_that_a_person_might_mean(text, patterns):
    assert [each.pattern for each in readings(text)] == patterns


FIRST_DRAWS = {"(sort ?)": 1, "(distinct ?)": 1, "(show ?)": 2}  # generic, but used only at a later type


def plain(value):
    return list(value) if isinstance(value, tuple | list) else value


def test_each_meaning_is_what_the_machine_does(lab):
    """A meaning is tried at the first literals and operands with which its template has a type."""
    chance = random.Random(0)

    def text():
        return "".join(
            chance.choices(["a", "Bo", "É", "07", "12", " ", ",", "-", "n's "], k=chance.randint(0, 7))
        )

    draws = [
        text,
        lambda: tuple(text().split(",")),
        lambda: chance.randint(-300, 300),
        lambda: chance.randint(-3000, 3000) / 200,
        lambda: tuple(chance.randint(0, 90) / 2 for _ in range(chance.randint(1, 3))),
    ]
    literals = [(), (Char("0"),), (2,), (",",), (5, Char("0")), (-2, ","), (1, 3), (",", "-"), ("-", 2)]
    literals.append((Name("Half-Up"), 1))

    def agrees(template, given, draw):
        names, shown = iter("ab"), iter(map(written, given))
        call = re.sub(r"\$|(?<= )\?", lambda blank: next(shown if blank[0] == "$" else names), template)
        rows = [(draw(), draw()) for _ in range(12)]
        listed = " ".join(f"(tuple {written(a)} {written(b)})" for a, b in rows)
        try:
            found = lab(f"(map (lambda (row) (let (((tuple a b) row)) (try [{call}] (_ [])))) [{listed}])")
        except Error:
            return False
        columns = list(zip(*rows, strict=True))[: template.count(" ?")]
        meant = by_rows(partial(MEANINGS[template], *given), *columns)
        assert [plain(each) for each in meant] == [plain(next(iter(each), None)) for each in found], template
        return True

    for template in MEANINGS:
        fitting = [each for each in literals if len(each) == template.count("$")]
        ordered = draws[FIRST_DRAWS.get(template, 0) :]
        assert any(agrees(template, *each) for each in product(fitting, ordered)), template
