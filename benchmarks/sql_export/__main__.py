"""python benchmarks/sql_export [TOPIC ...]: compares exported SQL with the machine, on the corpus.

PostgreSQL is the server that STLISP_TEST_POSTGRES names. Of the sealed tasks, only counts are shown.
"""

import argparse
import json
import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "synthesis"))

import corpus
import library_rows
import speed
from agreement import Database
from tasks import case_of, exported, kind_of

# A function of PostgreSQL's can clash with an exported one only if it takes the same types.
NAMES = {
    "duckdb": {
        "keywords": "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'",
        "functions": "SELECT function_name FROM duckdb_functions() WHERE function_name ~ '[a-z]\\w*'",
    },
    "postgres": {
        "keywords": "SELECT word FROM pg_get_keywords() WHERE catcode <> 'U'",
        "functions": """SELECT proname FROM pg_proc
            WHERE pronamespace = 'pg_catalog'::regnamespace AND proname !~ '^(pg)?_'
            AND proargtypes::oid[] <@ ARRAY(SELECT oid FROM pg_type
                WHERE typname ~ '^_?(int[248]|float[48]|numeric|bool|text|name|timestamp|any.*)$')""",
    },
}


def compared(case, database, text, is_shown=True):
    verdicts, faults = case.compare(database, text)
    if faults and is_shown:
        print(f"{case.function.name} in {database.target}: {len(faults)}, such as {faults[0]!r:.300}")
    return verdicts


def on_corpus(options, databases):
    totals = defaultdict(Counter)
    for path in (each for each in corpus.topics() if each.stem in options.topics or not options.topics):
        session = corpus.session_of(path)
        for entry in (each for each in corpus.entries(path) if each.part in options.parts):
            is_seen, kind, case = entry.part != corpus.SEALED, kind_of(session, entry), None
            for database in databases:
                total = totals[database.target, "seen" if is_seen else "sealed", kind]
                text = exported(session, entry, database.target)
                total.update(tasks=1, accepted=isinstance(text, str))
                if isinstance(text, str) and options.rows:
                    case = case or case_of(session, entry, options.rows)
                    total.update(compared(case, database, text, is_seen))
                elif not isinstance(text, str) and is_seen and kind != "other":
                    print(text.diagnostics[0].message)
    for group, total in sorted(totals.items()):
        print(*group, json.dumps(total))


def on_library(options, databases):
    session, totals = library_rows.session_of_library(), defaultdict(Counter)
    for case in library_rows.cases(session, options.rows, options.topics):
        for database in databases:
            text = session.export(database.target, [case.function])
            totals[database.target].update(compared(case, database, text))
    print(json.dumps(totals))


def print_names(_, databases):
    def listed(database, query):
        return " ".join(sorted({name.lower() for (name,) in database.run(query)}))

    names = {
        each.target: {sort: listed(each, query) for sort, query in NAMES[each.target].items()}
        for each in databases
    }
    print(json.dumps(names, indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help="with --library, parts of the names of functions")
    parser.add_argument("--rows", type=int, default=1000, help="with 0, it only counts what is accepted")
    parser.add_argument("--parts", nargs="+", choices=corpus.PARTS, default=corpus.PARTS)
    parser.add_argument("--to", nargs="+", choices=NAMES, default=list(NAMES))
    for flag, job, purpose in (
        ("--library", on_library, "compare the functions of library.stl instead"),
        ("--speed", speed.measure, "time the export, and the queries"),
        ("--names", print_names, "print stlisp/export/sql/reserved.json"),
    ):
        parser.add_argument(
            flag, dest="job", action="store_const", const=job, default=on_corpus, help=purpose
        )
    options = parser.parse_args()
    address = os.environ.get("STLISP_TEST_POSTGRES")
    if "postgres" in options.to and not address:
        parser.error("set STLISP_TEST_POSTGRES to a server's connection string, or give --to duckdb")
    databases = [Database(each, address) for each in options.to]
    try:
        options.job(options, databases)
    finally:
        for database in databases:
            database.close()


main()
