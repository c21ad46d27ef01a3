"""Holds the phrases that describe a search, shared by every display."""

from stlisp.search.progress import Progress, confidence_text


def quantity(number: float) -> str:
    """Writes a count or a score briefly enough for a label."""
    return f"{number:,.0f}" if 1e3 <= abs(number) < 1e9 else f"{number:.4g}"


def standing(progress: Progress) -> str:
    """Says how good the best program is."""
    best = progress.best
    if best is None:
        return "no program yet"
    parts = []
    if best.passed and not best.wrong:
        return f"passed {best.passed:,} inputs, size {best.size}"
    if best.is_refuted:
        return f"fails {best.score:.0%} of the inputs tried, size {best.size}"
    if progress.examples:
        parts.append(f"{progress.examples - best.wrong:,} of {progress.examples:,} examples")
    if best.objectives:
        scores = (quantity(0 - loss if progress.maximize else loss) for loss in best.objectives)
        parts.append(f"scores {' '.join(scores)}")
    elif not progress.examples or best.score != best.wrong / progress.examples:
        goal = "" if progress.goal is None else f" (goal {quantity(progress.goal)})"
        parts.append(f"score {quantity(best.score)}{goal}")
    if best.holdout_score is not None:
        parts.append(f"held out {quantity(best.holdout_score)}")
    parts.append(f"size {best.size}")
    if progress.confidence is not None:
        parts.append(f"confidence {confidence_text(progress.confidence)}")
    return ", ".join(parts)


def effort(progress: Progress) -> str:
    rate = f" ({progress.evaluations / progress.seconds:,.0f}/s)" if progress.seconds else ""
    return f"{progress.evaluations:,} evaluations in {progress.seconds:.2f} s{rate}"


def summary(progress: Progress) -> str:
    return f"evolve {progress.name}: {standing(progress)}; {effort(progress)}"
