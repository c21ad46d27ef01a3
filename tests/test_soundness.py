"""A slice of the generated programs in `soundness/`. Each mode of the machine needs a process of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = 100


@pytest.mark.parametrize("checked", ["0", "1"], ids=["normal", "checked"])
def test_generated_programs_do_what_the_oracle_says(checked):
    command = [sys.executable, Path(__file__).with_name("soundness"), "0", str(PROGRAMS)]
    done = subprocess.run(
        command, env=os.environ | {"STLISP_CHECKED": checked}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.match(r"\d+", done.stdout)[0]) > 0.9 * PROGRAMS
