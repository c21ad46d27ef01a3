"""A slice of the generated programs in `soundness/`. Each mode of the machine needs a process of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("checked", "native", "programs", "options"),
    [("0", "never", 100, ["--export"]), ("1", "never", 100, []), ("0", "always", 5, [])],
    ids=["normal and exported", "checked", "native"],
)
@pytest.mark.slow
def test_generated_programs_do_what_the_oracle_says(checked, native, programs, options):
    command = [sys.executable, Path(__file__).with_name("soundness"), "0", str(programs), *options]
    modes = {"STLISP_CHECKED": checked, "STLISP_NATIVE": native}
    done = subprocess.run(command, env=os.environ | modes, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.match(r"\d+", done.stdout)[0]) >= 0.9 * programs - 1
