"""Round values to label an axis on which a density's probes are evenly spaced."""

import numpy as np

from streamkin.compiled import Array
from streamkin.report.style import Json

APART = 0.11  # of the axis between labels, which leaves room for five characters on a phone
UNROUND = 0.006  # more room for each step less round, so that odd values fill only wide gaps
MARGIN = 2.5  # probes at each end that get no label: they reach out far beyond the readings


def value_ticks(probes: Array) -> Json:
    """The roundest values first, wherever there is still room for one."""
    count = len(probes)
    low, high = np.interp([MARGIN, count - 1 - MARGIN], np.arange(count), probes)
    power = int(np.ceil(np.log10(max(high - low, 1e-300))))
    ticks: dict[float, float] = {}
    units = [multiple * 10.0**p for p in range(power, power - 4, -1) for multiple in (1, 0.5, 0.2)]
    for level, unit in enumerate(units):
        values = np.arange(np.ceil(low / unit), np.floor(high / unit) + 1) * unit
        room = (APART + level * UNROUND) * count
        for value, place in zip(values, np.interp(values, probes, np.arange(count)), strict=True):
            if all(abs(place - taken) >= room for taken in ticks):
                ticks[float(place)] = value + 0.0
    places = sorted(ticks)
    texts = [f"{ticks[place]:,.12g}" for place in places]
    return {"tickvals": places, "ticktext": texts, "range": [0, count - 1]}
