"""Chooses the executor that the options ask for. Dask is imported only for `:cluster`."""

from collections.abc import Callable

from stlisp.extras import require
from stlisp.search.parallel.executor import Executor, Threads
from stlisp.search.problem import Problem
from stlisp.search.strategy import Stop
from stlisp.types.needs import calls_python


def open_executor(
    problem: Problem, stop: Stop, note: Callable[[str], None], excuse: Callable[[float], None]
) -> Executor:
    settings = problem.settings
    threads = Threads(problem.threads, stop)
    if settings.cluster is None and calls_python(problem.form):
        from stlisp.search.parallel.processes import Processes

        return Processes(settings.workers, stop, threads)
    if settings.cluster is None:
        return threads
    require("distributed", "dask[distributed]", ":cluster")
    from stlisp.search.parallel.cluster import Cluster

    return Cluster(settings.cluster, problem.form.place(":cluster"), stop, threads, note, excuse)
