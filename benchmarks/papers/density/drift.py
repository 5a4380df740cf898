"""Section 4: the ways to notice drift, by their false alarms and by the changes that they catch."""

import numpy as np
from scipy.signal import lfilter

import streamkin as sk
from benchmarks.papers import Bench
from streamkin.datasets import Cloud

STREAMS, CHANGED = 100, 30
WINDOW = 200
DETECTORS = {
    "drift=True": {"drift": True},
    'drift="window"': {"drift": "window", "window_readings": WINDOW},
    'drift="regions"': {"drift": "regions", "window_readings": WINDOW},
}


def run(bench: Bench) -> None:
    readings, rows = 400 if bench.size == "smoke" else 8000, []
    change = readings // 2 + WINDOW // 4
    for name, carry in {"independent": 0, "AR(0.9)": 0.9}.items():
        noise = np.random.default_rng(0).normal(size=(readings, STREAMS, 2))
        steady = lfilter([np.sqrt(1 - carry**2)], [1, -carry], noise, axis=0)
        shifted = steady.copy()
        shifted[change:, :CHANGED] += 1
        for detector, settings in DETECTORS.items():
            caught = {
                stream for time, stream in alarms(shifted, settings) if time > change and stream < CHANGED
            }
            false = len(alarms(steady, settings)) * 100_000 / (readings * STREAMS)
            row = {"False alarms in 100,000 readings": false, f"Caught, of {CHANGED}": len(caught)}
            rows.append({"Readings": name, "Detector": detector} | row)
    bench.table("Density 4: a shift of one deviation", rows)


def alarms(values: np.ndarray, settings: dict) -> list[tuple[float, int]]:
    events = sk.Fleet(sk.Density(**settings)).update(Cloud(values, np.zeros(STREAMS)).table(), values="x")
    drifts = [event for event in events if event.kind in ("drifted", "group_drifted")]
    return [
        (event.time, stream) for event in drifts for stream in event.details.get("streams", [event.stream])
    ]
