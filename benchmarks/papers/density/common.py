import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

import streamkin as sk
from streamkin.datasets.density import SPACE

Result = TypeVar("Result")

# Section 5.1 has 200 x 200 probes and h = 10, which we read as ten of their steps. It gives no delta.
FINE: dict[str, Any] = {"granularity": 199, "bounds": SPACE}
PUBLISHED = FINE | {"bandwidth": 10 * (SPACE[1] - SPACE[0]) / 199, "estimator": "localized", "radius": 3}


def timed(work: Callable[..., Result], *arguments: Any) -> tuple[Result, float]:
    """The result, and the CPU seconds of all threads."""
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def labels_of(snapshot: sk.Snapshot) -> np.ndarray:
    """By stream. Each outlier has a label to itself."""
    groups = snapshot.to_arrow()["group"].to_pylist()
    return np.array([-1 - stream if group is None else group for stream, group in enumerate(groups)])
