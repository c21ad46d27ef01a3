"""Runs stlisp from this checkout, first installing what it needs into `.venv`.

python3 run.py [ARGUMENT ...]           as the stlisp command; with no arguments, the REPL
python3 run.py --test [ARGUMENT ...]    the tests, with any further arguments for pytest
python3 run.py --lint                   ruff and mypy
"""

# ruff: noqa: E402
import signal

signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends this script without a traceback

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = str(VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))
LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"])


def install(extras: str = "") -> None:
    """Does nothing if the same requirements have been installed from the same place."""
    requirement = f"{ROOT}{extras}"
    digest = hashlib.sha256(os.fsencode(requirement) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    receipt = VENV / f"installed-{digest[:16]}"
    if receipt.exists() and Path(PYTHON).exists():
        return
    print(f"Installing stlisp{extras} into {VENV}; this happens once.", file=sys.stderr, flush=True)
    if not Path(PYTHON).exists() or not list(Path(PYTHON).parent.glob("pip*")):
        venv.create(VENV, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command = [*pip, "--editable", f".{extras}"]
    if subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr) != 0:
        sys.exit("The installation failed; pip's reason is above.")
    subprocess.call([PYTHON, "-m", "compileall", "-q", "stlisp"], cwd=ROOT)  # as pip does for a wheel
    receipt.touch()


def become(*arguments: str) -> None:
    """Hands this process to a module in `.venv`, so that Ctrl-C and the exit status are its own."""
    command = [PYTHON, "-P", "-m", *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)


def main(arguments: list) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("stlisp needs Python 3.11 or later.")
    if arguments[:1] == ["--test"]:
        install("[test]")
        os.chdir(ROOT)
        if not arguments[1:]:  # or the tests' processes would wait for each other's compiling
            subprocess.call([PYTHON, "-P", "-m", "stlisp", "compile"])
        become("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal", *arguments[1:])
    elif arguments == ["--lint"]:
        install("[test,lint]")
        sys.exit(max(subprocess.call([PYTHON, "-m", *linter], cwd=ROOT) for linter in LINTERS))
    else:
        install()
        become("stlisp", *arguments)


if __name__ == "__main__":
    main(sys.argv[1:])
