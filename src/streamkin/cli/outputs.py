"""Where `watch` sends its findings, besides standard output."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from streamkin.runner import Runner


@dataclass
class Outputs:
    @property
    def serves(self) -> bool:
        """Whether readings can be posted, so that `watch` needs no source and outlasts one that ends."""
        return False

    @contextmanager
    def attached(self, runner: Runner) -> Iterator[None]:
        """Entered before the runner takes its first reading, and left after its last."""
        yield
