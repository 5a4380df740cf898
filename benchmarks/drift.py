"""Hold `Density(drift=True)` to labelled change points, one stream at a time.

    python -m benchmarks.drift READINGS CHANGES

READINGS is a long Parquet table. CHANGES is a CSV file with the columns `stream` and `time`.
"""

import sys
from collections import Counter

import pandas as pd

import streamkin as sk

SOON = pd.Timedelta("5min")


def tally(readings: pd.DataFrame, changes: list[pd.Timestamp]) -> Counter[str]:
    fleet = sk.Fleet(sk.Density(drift=True), every="10s")
    events = [event for events in fleet.play(readings) for event in events if event.kind == "drifted"]
    alarms = [event.time.replace(tzinfo=None) for event in events]
    first = min(changes, default=pd.Timestamp.max)
    return Counter(
        {
            "changes": len(changes),
            "with an alarm within 5 minutes": sum(any(c <= a <= c + SOON for a in alarms) for c in changes),
            "streams that change": bool(changes),
            "with an alarm after their first change": any(alarm >= first for alarm in alarms),
            "readings before any change": int((readings.time < first).sum()),
            "alarms among them": sum(alarm < first for alarm in alarms),
        }
    )


def main() -> None:
    readings, changes = pd.read_parquet(sys.argv[1]), pd.read_csv(sys.argv[2], parse_dates=["time"])
    total = Counter()
    for stream, own in readings.groupby("stream"):
        total.update(tally(own, list(changes.time[changes.stream == stream])))
    for name, count in total.items():
        print(f"{count:>7,}  {name}")


if __name__ == "__main__":
    main()
