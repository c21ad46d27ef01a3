"""Parts of a text and regular expressions agree with Python's `str` and `re`."""

import random
import re

import pytest

from stlisp.diagnostics import Error


def texts(count=200, alphabet="aB1é-- "):
    chance = random.Random(count)
    return ["".join(chance.choices(alphabet, k=chance.randint(0, 12))) for _ in range(count)]


@pytest.mark.parametrize("delimiter", ["-", "--", "a-"])
def test_parts_by_delimiter(bench, delimiter):
    around = bench.function("(lambda (i d s) [(text-before-nth i d s) (text-after-nth i d s)])")
    field = bench.function("(lambda (i d s) [(nth-field i d s)])")
    for s in texts():
        fields = s.split(delimiter)
        for i in range(-3, 3):
            if i >= 0:
                *before, after = s.split(delimiter, i + 1)
                expected = [delimiter.join(before), after] if len(before) > i else "Failure"
            else:
                before, *after = s.rsplit(delimiter, -i)
                expected = [before, delimiter.join(after)] if len(after) >= -i else "Failure"
            assert around(i, delimiter, s) == expected
            assert field(i, delimiter, s) == (
                [fields[i]] if -len(fields) <= i < len(fields) else "Bad-List-Element"
            )


def test_parts_by_position_and_class(bench):
    parts = bench.function(
        "(lambda (i j s) (tuple (substring i j s) (digit-runs s) (letter-runs s)"
        " (take-last-while char-alphabetic? s)))"
    )
    chance = random.Random(0)
    for s in texts():
        i, j = chance.randint(-14, 14), chance.randint(-14, 14)
        runs = re.findall(r"\d+", s), re.findall("[aBé]+", s)
        assert parts(i, j, s) == (s[i:j], *runs, re.search("[aBé]*$", s)[0])


def test_title_case(bench):
    title = bench.function("(lambda (s) (title-case s))")
    assert all(title(s) == s.title() for s in texts(alphabet="aBé-. "))
    assert title("'tis I'LL d'arcy e\u0301COLE 2ND") == "'Tis I'll D'Arcy E\u0301cole 2nd"


@pytest.mark.parametrize("pattern", ["-+", "(a|é)(1)?", "1*", "$", "^", "(?i)b.", "(?P<x>[^ ]+) ", ""])
def test_regular_expressions(bench, pattern):
    run = bench.function(
        "(lambda (p s) (tuple (regex-match? p s) (option->list (regex-find p s)) (regex-find-all p s)"
        ' (option->list (regex-groups p s)) (regex-groups-all p s) (regex-replace p "é\\\\0\\\\\\\\" s)'
        " (regex-split p s)))"
    )
    for s in texts(60):
        matches = list(re.finditer(pattern, s))
        found, groups = [each[0] for each in matches], [list(each.groups("")) for each in matches]
        parts = re.split(pattern, s)[:: re.compile(pattern).groups + 1]
        replaced = re.sub(pattern, r"é\g<0>\\", s)
        assert run(pattern, s) == (bool(found), found[:1], found, groups[:1], groups, replaced, parts)


def test_an_escaped_text_matches_itself(bench):
    find = bench.function("(lambda (s) (option->list (regex-find (regex-escape s) s)))")
    assert all(find(s) == [s] for s in texts(60, "".join(map(chr, range(128))) + "é"))


def test_a_pattern_that_would_backtrack_for_ever_does_not(bench):
    assert bench.value('(regex-match? "^(a+)+$" (append (repeat 100000 #\\a) #\\b))') is False


def test_a_bad_pattern_is_an_error_at_its_call(bench, capfd):
    with pytest.raises(Error) as raised:
        bench.run('(print 1\n  (regex-find "(a" "a"))')
    (diagnostic,) = raised.value.diagnostics
    assert '"(a" is not a regular expression: missing )' in diagnostic.message
    assert diagnostic.span.text == '(regex-find "(a" "a")'
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ('(text-before "@" "ann")', '"ann" has no "@"'),
        ('(text-after-nth 4611686018427387903 "n" "ann")', '"ann" has too few "n"'),
        ('(text-after "" "ann")', "the delimiter is empty"),
        ('(regex-find "a(?=b)" "")', "no lookaround"),
        ('(regex-replace "(a)" "\\\\2" "")', "in the replacement is no group"),
        ('(regex-replace "(a)" "\\\\" "a")', "in the replacement is no group"),
    ],
)
def test_failures_say_why(bench, form, message):
    assert message in bench.failure(form)
