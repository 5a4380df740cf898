"""The density paper's experiments, a burst, and the measurements behind our departures from the paper."""

from threadpoolctl import threadpool_limits

from benchmarks.papers import Bench
from benchmarks.papers.density import burst, departures, drift, many_streams, one_stream


def run(bench: Bench) -> None:
    with threadpool_limits(1):  # scikit-learn's idle threads spin, and would add to everyone's CPU time
        for experiment in (one_stream, many_streams, burst, drift, departures):
            experiment.run(bench)
