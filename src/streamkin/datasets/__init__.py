"""Generators of the papers' synthetic data, with the true groups. The same seed gives the same data."""

from streamkin.datasets.density import Cloud, five_clusters, gaussian_streams
from streamkin.datasets.trend import Synth, synth

__all__ = ["Cloud", "Synth", "five_clusters", "gaussian_streams", "synth"]
