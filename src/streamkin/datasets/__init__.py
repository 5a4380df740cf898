"""Generators of the papers' synthetic data, with the true groups. The same seed gives the same data."""

from streamkin.datasets.trend import Synth, synth

__all__ = ["Synth", "synth"]
