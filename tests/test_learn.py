"""`stlisp learn`, and the programs that it prints."""

import csv
import json
import random
import re

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from stlisp import cli
from stlisp.data.names import field_name, spelling
from stlisp.data.numerals import is_number
from stlisp.data.table import MISSING


def loans(count, seed=0):
    chance = random.Random(seed)
    for number in range(count):
        income, city = chance.randrange(10, 90) * 1000, chance.choice(["Paris", "new york", "Oslo"])
        outcome = "granted!" if income >= 50_000 or city == "Oslo" else "not granted"
        yield {
            "Loan ID": 7 * number,
            "name": f"n{number}",
            "city": city,
            "income": income,
            "outcome": outcome,
        }


@pytest.fixture
def stlisp(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert cli.run(list(arguments)) == status, capsys.readouterr().err
        output, errors = capsys.readouterr()
        return errors if status else output

    return run


def save(name, rows):
    rows = list(rows)
    with open(name, "w", encoding="utf-8", newline="") as file:
        if name.endswith(".csv"):
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return name


def learn(stlisp, data, target, *options, status=0):
    program = stlisp("learn", data, f"--target={target}", "--evaluations", "60", *options, status=status)
    with open("rule.stl", "w", encoding="utf-8") as file:
        file.write(program)
    return program


def test_the_program_applies_to_a_new_file_with_only_the_columns_that_it_uses(stlisp):
    program = learn(stlisp, save("old.csv", loans(200)), "outcome")
    assert "left out column loan-id: it only identifies a row" in program
    assert "left out column name: it only identifies a row" in program
    new = [{"Income": 20_000, "CITY": city} for city in ("oslo", "New_York")]
    assert stlisp("rule.stl", save("new.jsonl", new)) == "granted!\nnot granted\n"
    assert stlisp("rule.stl") == ""
    unseen = save("unseen.csv", [{"income": 1, "city": "Rome"}])
    assert re.search("row 2, column city: .*add Rome", stlisp("rule.stl", unseen, status=1))


def test_the_report_counts_right(stlisp):
    test = [
        {"city": "Oslo", "income": 10_000, "outcome": "granted!"},
        {"city": "Rome", "income": 10_000, "outcome": "not granted"},
        {"city": "Paris", "income": 80_000, "outcome": "not granted"},
        {"city": "Paris", "income": "", "outcome": ""},
    ]
    report = " ".join(
        learn(stlisp, save("old.csv", loans(200)), "outcome", "--test", save("test.csv", test)).split()
    )
    assert "left out 1 row of test.csv with no outcome" in report
    assert 'column city of test.csv has what training did not: "Rome"' in report
    assert re.search(
        r"\(always granted!\) AUC ; training 150 100.0% .* ; held-out 50 100.0% .* ; test 3 66.7% 33.3%",
        report,
    )
    assert "precision recall ; granted! 1 0 50.0% 100.0% ; not granted 1 1 100.0% 50.0%" in report


def frauds():
    chance = random.Random(0)
    for _ in range(900):
        amount, channel = chance.randrange(1000), chance.choice(["web", "shop", "phone"])
        is_fraud = amount > 700 and channel == "web" and chance.random() < 1 / 3
        yield {"amount": amount, "channel": channel, "fraud": "yes" if is_fraud else "no"}


def test_a_rare_class_is_ranked_and_weights_flag_it(stlisp):
    data = save("data.csv", frauds())
    new = save("new.csv", [{"amount": a, "channel": c} for a, c in ((900, "web"), (900, "shop"), (9, "web"))])
    program = learn(stlisp, data, "fraud")
    assert 'no training row is likeliest to be "yes"' in program
    assert re.search(r"held-out .* 0\.9\d\d", program)
    learn(stlisp, data, "fraud", "--chance", "yes")
    assert list(map(float, stlisp("rule.stl", new).split())) == pytest.approx([1 / 3, 0, 0], abs=0.08)
    for weight in "balanced", "yes=10":
        learn(stlisp, data, "fraud", "--class-weight", weight)
        assert stlisp("rule.stl", new).split() == ["yes", "no", "no"]


def test_the_last_column_of_a_wide_table_with_gaps_is_used(stlisp):
    chance = random.Random(0)
    rows = [{f"c{n}": chance.choice(["", *range(40)]) for n in range(320)} for _ in range(120)]
    data = save("data.csv", (row | {"y": (row["c319"] or 0) > 22} for row in rows))
    assert "(match (.c319 row) ((Some x) (> x 22)) (_ false))" in learn(stlisp, data, "y")


def test_a_fit_to_few_rows_of_many_columns_is_doubted(stlisp, capsys):
    chance = random.Random(0)
    rows = [{f"c{n}": chance.random() for n in range(30)} for _ in range(16)]
    for is_noise in True, False:
        data = save(
            "data.csv", (row | {"y": (chance.random() if is_noise else row["c9"]) > 0.5} for row in rows)
        )
        assert cli.run(["learn", data, "--target", "y", "--evaluations", "40"]) == 0
        assert ("may fit by chance" in capsys.readouterr().err) == is_noise


def test_a_table_of_frequencies_is_learned_and_scored_by_its_weights(stlisp):
    cells = ("a", "p", 90), ("a", "q", 10), ("b", "p", 30), ("b", "q", 70)
    data = save("data.csv", [dict(zip("xyn", cell, strict=True)) for cell in cells])
    report = " ".join(learn(stlisp, data, "y", "--weights", "n").split())
    assert "training 4 80.0% 60.0% 0.81" in report and "p 90 30 90.0% 75.0%" in report


def test_a_test_file_that_lacks_a_column_of_the_rule_is_refused(stlisp):
    test = save("test.jsonl", [{"city": "Oslo", "outcome": "granted!"}])
    assert "has no column income" in learn(
        stlisp, save("old.csv", loans(99)), "outcome", "--test", test, status=1
    )


def test_the_order_of_the_columns_changes_nothing(stlisp):
    first = learn(stlisp, save("data.csv", loans(80)), "outcome")
    assert (
        learn(stlisp, save("data.csv", (dict(reversed(row.items())) for row in loans(80))), "outcome")
        == first
    )


def test_nested_records_and_missing_values(stlisp):
    chance = random.Random(1)
    orders = [
        {"age": chance.choice([None, 20, 70]), "items": [{"qty": chance.randrange(4)} for _ in range(size)]}
        for size in chance.choices(range(4), k=120)
    ]
    labels = [order["age"] == 70 and any(item["qty"] > 2 for item in order["items"]) for order in orders]
    data = save(
        "orders.jsonl", (order | {"late": label} for order, label in zip(orders, labels, strict=True))
    )
    program = learn(stlisp, data, "late")
    assert (
        "(define-record Item (qty Int))\n(define-record Row (age (Option Int)) (items (List Item)))"
        in program
    )
    assert stlisp("rule.stl", data).split() == [str(label).lower() for label in labels]
    assert "qty" not in learn(stlisp, data, "late", "--ignore", "items.qty")


def test_columns_as_an_export_writes_them(stlisp):
    rows = [
        {
            "Day": ("01/{:02}/2024", "2024-01-{:02} 9:30", "Jan {}, 2024")[n % 3].format(n % 28 + 1),
            "Total ($)": f"${n * 50:,.2f}",
            "Opened": ("Yes", "N", "y", "no")[n % 4],
            "Band": "05" if n > 30 and n % 2 else "10",
        }
        for n in range(48)
    ]
    program = learn(stlisp, save("data.csv", rows), "band")
    assert "left out column day: it holds dates" in program
    assert "(define-record Row (opened Bool) (total-$ Float))" in program
    assert stlisp("rule.stl", "data.csv").split() == [row["Band"] for row in rows]


def test_a_few_amounts_on_no_one_scale_are_categories(stlisp):
    rows = [{"off": "5%" if n % 30 else "none", "fee": "$5" if n % 30 else "€5"} for n in range(40)]
    learn(stlisp, save("data.csv", rows), "fee")
    assert stlisp("rule.stl", "data.csv").split() == [row["fee"] for row in rows]


def test_rows_that_the_search_is_not_given_count_as_held_out(stlisp, monkeypatch):
    monkeypatch.setattr("stlisp.learn.command.MOST_ROWS", 160)
    report = learn(stlisp, save("old.csv", loans(300)), "outcome")
    assert re.search(r"training +120 +100.0%.*\n; held-out +180 +100.0%", report)


def test_a_target_of_empty_lists_is_refused(stlisp):
    assert "it has no values" in learn(stlisp, save("data.jsonl", [{"x": 1, "y": []}]), "y", status=1)


def test_a_number_gets_a_formula_and_a_front(stlisp):
    data = save(
        "data.csv", ({"t": t, "g": g, "d": g * t * t / 2} for t in range(1, 9) for g in (1.6, 3.7, 9.8))
    )
    program = learn(stlisp, data, "d", "--evaluations", "20000")
    assert re.search(r"training +24 .* 1\.0000", program)
    assert float(stlisp("rule.stl", save("new.csv", [{"t": 10, "g": 3}]))) == pytest.approx(150)
    assert "define-record Row)" in learn(stlisp, data, "d", "--evaluations", "20000", "--size", "1")


def test_a_formula_is_not_bent_by_a_few_gaps(stlisp):
    rows = ({"a": n, "b": n % 7 if n % 20 else "n/a", "c": n * (n % 7) + 0.5} for n in range(40))
    program = learn(stlisp, save("data.csv", rows), "c", "--evaluations", "5000")
    assert 'left out 2 rows of data.csv with no b, written "n/a"' in program
    assert float(stlisp("rule.stl", save("new.csv", [{"a": 100, "b": 9}]))) == pytest.approx(900.5)


@pytest.mark.parametrize(
    ("rows", "options", "status", "message"),
    [
        ([{"x": n, "y": "a"} for n in (5, 3)], [], 1, 'y is "a" in every row'),
        ([{"x": 1, "z": 2}], [], 1, "has no column y"),
        ([{"x": 1, "y": ""}], [], 1, "has no rows with a value for y"),
        ([{"id": n, "y": n % 2} for n in range(9)], [], 1, "--keep id"),
        ([{"x": n / 4 if n else "#DIV/0!", "y": n % 2} for n in range(30)], [], 1, "row 2, column x"),
        ([{"x": n if n % 5 else "-", "y": n % 2} for n in range(40)], [], 1, r"row 2, column x: .*\n.*dash"),
        ([{"x": f"{n} kg", "y": n % 2} for n in range(30)], [], 1, "row 2, column x: .* with a unit"),
        ([{"size": n, "y": n} for n in (0, 1)], ["--ignore", "sise"], 2, "did you mean size"),
        ([{"x": n, "y": n} for n in (0, 1)], ["--seconds", "nan"], 2, "--seconds must be a finite number"),
        ([{"x": n, "y": n} for n in (0, 1)], ["--plot", "fit.png"], 2, "y is a class"),
        ([{"x": n, "y": n} for n in (0, 1)], ["--chance", "2"], 2, 'the classes are "0", "1"'),
        ([{"x": n, "y": n} for n in (0, 1)], ["--class-weight", "1=-2"], 2, "a number above zero"),
        ([{"x": n, "y": n / 2} for n in (0, 1)], ["--class-weight", "balanced"], 2, "y is not one"),
    ],
)
def test_what_cannot_be_learned_is_explained(stlisp, rows, options, status, message):
    assert re.search(message, learn(stlisp, save("data.csv", rows), "y", *options, status=status))


AWKWARD = [
    '") (print "',
    "a\n(print 1)",
    "None",
    "Some",
    "true",
    "if",
    "row",
    "List",
    "Row",
    "1.5",
    "1-5",
    "()",
    "A+",
]
AWKWARD += [
    "A-",
    "?x",
    "#\\a",
    "%x",
    ":seed",
    "library.car",
    "ß",
    "ǆ",
    "İ",
    "晴",
    "\u202e",
    "\x1b[0m",
    "else",
    "_",
    "->",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=4)


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(texts=st.lists(TEXTS, min_size=6, max_size=6, unique_by=spelling))
def test_any_text_gives_a_valid_program_and_stays_text(stlisp, texts):
    column, target, first, second, yes, no = texts
    assume(field_name(column) != field_name(target) and all(map(spelling, texts)))
    assume(MISSING.isdisjoint(map(str.strip, texts)) and not any(map(is_number, (yes, no))))
    rows = [{column: first, target: yes}, {column: second, target: no}] * 3
    learn(stlisp, save("odd.jsonl", rows), target)
    assert stlisp("rule.stl", "odd.jsonl").split() == f"{yes}\n{no}\n".split() * 3
