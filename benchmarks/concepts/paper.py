"""The tables and Figure 3 of Kennedy and Giraud-Carrier 1999, beside ours."""

from contextlib import suppress
from pathlib import Path
from statistics import mean

from stlisp.diagnostics import Error
from stlisp.progress.images import image_file
from stlisp.search.grammar.expressions import head
from stlisp.search.progress import Point
from stlisp.session import Session
from stlisp.syntax.printer import flat
from stlisp.syntax.reader import as_source, load, read

EXAMPLES = Path(__file__).parents[2] / "examples"
CONTROLS = ("gp", "basic", "depth")
COLUMNS = "{:<9}{:>6}  {:<8}{:>24}{:>24}"

# For each control: the share solved, and the mean generations and size of those runs. Table 5 is illegible.
PRINTED = {
    ("tennis", 15): ("87%, 16.7, 30.2", "100%, 11.2, 31.1", "100%, 11.4, 30.2"),
    ("tennis", 5): ("0%", "0%", "57%, 39.4, 27.7"),
    ("trains", 15): ("100%, 8.0, 34.6", "100%, 5.6, 35.4", "100%, 6.8, 35.7"),
    ("trains", 6): ("0%", "20%, 21.5, 29.0", "100%, 12.8, 32.8"),
    ("animals", 15): ("-", "-", "-"),
    ("animals", 5): ("0%", "27%, 27.1, 20.8", "100%, 10.2, 30.6"),
}
EXTRA = (("animals", 4),)  # the sixteen animals have an exact rule of depth 5, so 5 is not too small a limit


def generations_of(problem: str, limit: int, control: str, seed: int) -> list[Point]:
    """A point for each generation of one run. Sizes are as evolved, before any editing."""
    forms = read(load(EXAMPLES / f"{problem}.stl"))
    *types, evolve = (flat(form) for form in forms if head(form) != "print")
    options = f":strategy steps :depth-control {control} :max-depth {limit} :generations 60 :seed {seed}"
    session = Session()
    with suppress(Error):
        session.execute(as_source(f"{' '.join(types)} {evolve[:-1]} {options})", problem))
    return [point for point in session.last_search.progress().history if point.mean_depth is not None]


def summary(runs: list[list[Point]]) -> str:
    solved = [run[-1] for run in runs if run[-1].score == 0]
    means = (
        f", {mean(p.generation for p in solved):.1f}, {mean(p.size for p in solved):.1f}" if solved else ""
    )
    return f"{len(solved) / len(runs):.0%}{means}"


def draw(runs: list[list[Point]], limit: int, path: Path) -> None:
    """As in the paper, of one run: here the one that lasted longest before it was solved."""
    run = max(runs, key=lambda points: (points[-1].score == 0, len(points)))
    generations = [point.generation for point in run]
    with image_file(path, (6.0, 3.2)) as figure:
        axes = figure.subplots()
        axes.plot(generations, [point.depth for point in run], label="best program")
        axes.plot(generations, [point.mean_depth for point in run], label="mean of the population")
        axes.axhline(limit, color="grey", linestyle=":", label=f":max-depth {limit}")
        axes.set(xlabel="generation", ylabel="depth", title="Tennis under :depth-control depth")
        axes.legend()


def main(count: int, figure: Path | None) -> None:
    print(f"{count} runs: the share solved, and the mean generations and size of the solved runs")
    print(COLUMNS.format("problem", "limit", "control", "paper", "stlisp"))
    for (problem, limit), printed in (PRINTED | dict.fromkeys(EXTRA, ("-",) * 3)).items():
        for control, theirs in zip(CONTROLS, printed, strict=True):
            runs = [generations_of(problem, limit, control, seed) for seed in range(count)]
            print(COLUMNS.format(problem, limit, control, theirs, summary(runs)), flush=True)
            if figure and (problem, limit, control) == ("tennis", 5, "depth"):
                draw(runs, limit, figure)
