"""Round values to label an axis on which a density's probes are evenly spaced."""

import numpy as np

from streamkin.compiled import Array
from streamkin.report.style import Json

APART = 1 / 8  # of the axis between labels, which leaves room for six characters on a phone
ENOUGH = 5  # labels; further ones would be less round
MARGIN = 2.5  # probes at each end that get no label: they reach out far beyond the readings


def value_ticks(probes: Array) -> Json:
    """The roundest values first, wherever there is still room for one."""
    count = len(probes)
    low, high = np.interp([MARGIN, count - 1 - MARGIN], np.arange(count), probes)
    power = int(np.ceil(np.log10(max(high - low, 1e-300))))
    ticks: dict[float, float] = {}
    for unit in (multiple * 10.0**p for p in range(power, power - 4, -1) for multiple in (1, 0.5, 0.2)):
        values = np.arange(np.ceil(low / unit), np.floor(high / unit) + 1) * unit
        for value, place in zip(values, np.interp(values, probes, np.arange(count)), strict=True):
            if all(abs(place - taken) >= APART * count for taken in ticks):
                ticks[float(place)] = value + 0.0
        if len(ticks) >= ENOUGH:
            break
    places = sorted(ticks)
    texts = [f"{ticks[place]:,.12g}" for place in places]
    return {"tickvals": places, "ticktext": texts, "range": [0, count - 1]}
