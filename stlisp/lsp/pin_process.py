"""Runs a text as far as one `evolve`, in a process of its own, so that the program cannot harm the server.

The request is a line of JSON on standard input. The last line of standard output is the answer: the edits,
or an error's text. Progress goes to standard error.
"""

import json
import sys
from pathlib import Path

from stlisp.background import end_with_parent
from stlisp.diagnostics import Error, Source
from stlisp.pinning import edits_at
from stlisp.progress import Lines
from stlisp.session import Session


def main() -> None:
    name, text, path, offset = json.loads(input())
    end_with_parent()
    answer: object
    try:
        session = Session(output=sys.stderr, observer=Lines())
        answer = edits_at(Source(name, text, path and Path(path)), offset, session)
    except Error as error:
        answer = str(error)
    print(f"\n{json.dumps(answer)}")


if __name__ == "__main__":
    main()
