"""Numbers are rounded, written and read as Python's `decimal` has it."""

import decimal
import math
import random
from decimal import Decimal

import pytest

MODES = {
    "Half-Up": decimal.ROUND_HALF_UP,
    "Half-Down": decimal.ROUND_HALF_DOWN,
    "Half-Even": decimal.ROUND_HALF_EVEN,
    "Downward": decimal.ROUND_FLOOR,
    "Upward": decimal.ROUND_CEILING,
    "Toward-Zero": decimal.ROUND_DOWN,
    "Away-From-Zero": decimal.ROUND_UP,
}
SWAPPED = str.maketrans(",.", ".,")


@pytest.fixture(autouse=True)
def exact_decimals():
    with decimal.localcontext(prec=1000, rounding=decimal.ROUND_HALF_UP):
        yield


def floats(count=400):
    """Most are short decimals, often ties, or the floats next to those."""
    chance = random.Random(count)
    yield from (0.0, -0.0, 2.675, 1.005, 5e-324, -1e-30, 1e22, 1e23, 1.5e300, 999.9995, 0.1 + 0.2)
    for _ in range(count):
        size = 10 ** chance.randint(0, 16)
        short = float(f"{chance.randint(-size, size)}{chance.choice(['', '5'])}e{chance.randint(-9, 2)}")
        yield chance.choice([short, short, math.nextafter(short, chance.choice([-1e99, 1e99])), short / 7])


def multiple(x, step, mode):
    return (Decimal(repr(x)) / step).to_integral_value(MODES[mode]) * step


@pytest.fixture(scope="module")
def write(bench):
    return bench.function("(lambda (pattern (x Float)) (format-number pattern x))")


@pytest.fixture(scope="module")
def parse(bench):
    function = bench.function("(lambda (mark s) (option->list (parse-number mark s)))")
    return lambda mark, s: next(iter(function(mark, s)), None)


@pytest.mark.parametrize("mode", MODES)
def test_rounding(bench, mode):
    chance = random.Random(mode)
    to_places = bench.function(f"(lambda (places (x Float)) (round-decimal {mode} places x))")
    to_step = bench.function(f"(lambda (step (x Float)) (round-multiple {mode} step x))")
    for x in floats():
        places = chance.choice([chance.randint(-3, 9), chance.randint(-30, 30)])
        assert to_places(places, x) == float(multiple(x, Decimal(10) ** -places, mode)), (places, x)
        step = chance.choice([0.05, 0.25, 0.1, 0.003, 5.0, 1000.0])
        if abs(x) < 1e12:
            assert to_step(step, x) == float(multiple(x, Decimal(repr(step)), mode)), (step, x)
    wholes = bench.function(f"(lambda ((n Int)) [(round-decimal {mode} -2 n) (round-multiple {mode} 6 n)])")
    for n in [*range(-260, 260, 5), 2**61 + 50, -(2**61) - 3]:
        assert wholes(n) == [multiple(n, 100, mode), multiple(n, 6, mode)]


def test_writing_and_reading_back(write, parse):
    for x in floats():
        exact = Decimal(repr(x))
        for pattern, style in ("#,##0.00", "z,.2f"), ("0", "z.0f"), ("0.0%", "z.1%"), ("+0.0000", "+z.4f"):
            text = format(exact, style)
            assert write(pattern, x) == text, (pattern, x)
            assert write(pattern.translate(SWAPPED), x) == text.translate(SWAPPED)
            value = float(Decimal(text.replace(",", "").replace("%", "e-2")))
            assert parse(".", text) == parse(",", text.translate(SWAPPED)) == value
        assert not x or write("0.00e+0", x) == format(exact, ".2e")
        assert parse(".", repr(x)) == x


@pytest.mark.parametrize(
    ("pattern", "x", "expected"),
    [
        ("$#,##0.00", -1234.5, "-$1,234.50"),
        ("# ##0,0 €", 1234567.25, "1 234 567,3 €"),
        ("#'##0", 1234567, "1'234'567"),
        ("#,##,##0", 123456789, "12,34,56,789"),
        ("#.##0", 1234, "1.234"),
        ("#,###", 1234, "1,234"),
        ("0,000", 12, "0,012"),
        ("###0,000", 1.5, "1,500"),
        ("0.000", 1.5, "1.500"),
        ("00000", -42, "-00042"),
        ("0.0#", 2.5, "2.5"),
        ("0.##", 5, "5"),
        ("#.00", 0.5, ".50"),
        ("$.00", 12.5, "$12.50"),
        ("No.00", 7, "No.07"),
        ("#", 0.2, "0"),
        ("???0.0?", -2.5, "  -2.5 "),
        ("0.??", 2, "2   "),
        ("(000) 000-0000", 2025550143, "(202) 555-0143"),
        ("000.000.000-00", 1234567890, "012.345.678-90"),
        ("00-00", 123456, "1234-56"),
        ("Rs.0.00", 2, "Rs.2.00"),
        ("0.0,,M", 1250000, "1.3M"),
        ("0.00E+00", 99960, "1.00E+05"),
        ("0.0E0", 0.00012, "1.2E-4"),
        ("0.0E+0", 0, "0.0E+0"),
        ("##0.0E+0", 12345, "12.3E+3"),
        ("##0.0E+0", 999.96, "1.0E+3"),
        ("0.0;(0.0);nil", -2, "(2.0)"),
        ("0.0;(0.0);nil", 0, "nil"),
        ('"#"0\\%";"', 7, "#7%;"),
        ("0.0", -0.04, "0.0"),
        ("0.0", -math.inf, "-inf.0"),
    ],
)
def test_patterns(write, pattern, x, expected):
    assert write(pattern, x) == expected


def test_every_digit_of_an_int_is_written(bench):
    assert bench.value('(format-number "#,##0.0" -4611686018427387904)') == "-4,611,686,018,427,387,904.0"


def test_reading_at_the_edges(parse):
    numbers = {"($1,200)": -1200, "12-": -12, "- £ 5": -5, "\u22121 234.5": -1234.5, "12,34,567": 1234567}
    numbers |= {".5": 0.5, "5.": 5, "1.1 %": 0.011, "+1E3": 1000, "1" * 30: float("1" * 30)}
    others = ["", ".", "-", "1,23", "1,2345", "0,123", "1234,567", "1,234 567", "1.2.3", "--1", "(1", "1e999"]
    others += ["$5%", "5 kg", "1e", "nan", "1 2"]
    assert {text: parse(".", text) for text in [*numbers, *others]} == numbers | dict.fromkeys(others)


def test_numbers_in_a_text(bench):
    found = bench.function("(lambda (s) (numbers-in #\\. s))")
    assert found("-$5 to £6-€7") == [-5, 6, 7]
    assert found("No.5, .5 or -.5; 1,2,3 and 12 345. A-1...2e3 4em") == [
        5,
        0.5,
        -0.5,
        1,
        2,
        3,
        12,
        345,
        1,
        2e3,
        4,
    ]


def test_any_pattern_gives_a_text_or_a_failure(bench):
    attempt = bench.function(
        "(lambda (pattern (x Float)) (try [(format-number pattern x)] ((Failure _) [])))"
    )
    chance = random.Random(0)
    for x in floats(2000):
        pattern = "".join(chance.choices('00##?,.%E+-; "\\x', k=chance.randint(0, 8)))
        assert isinstance(attempt(pattern, x), list), (pattern, x)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ('(format-number "%.2f" 1)', "has no 0, # or ?"),
        ('(format-number "0;0;0;0" 1)', "more than three sections"),
        ('(format-number "0 \\"kg" 1)', "never closed"),
        ('(format-number "0.0x0" 1)', "among its decimals"),
        ("(round-multiple Upward 0 1)", "must be positive"),
        ('(parse-number #\\x "1")', "a decimal mark is"),
    ],
)
def test_failures_say_why(bench, form, message):
    assert message in bench.failure(form)
