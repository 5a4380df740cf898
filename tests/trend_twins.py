"""The trend paper, written slowly and as it reads. Nothing here comes from streamkin."""

from itertools import combinations, groupby
from statistics import fmean

import numpy as np
from twins import ema


def ema3(values, period):
    return np.array(ema(ema(ema(values, period), period), period))


def trix(values, period):
    """Eq. 2."""
    smooth = ema3(values, period)
    return 100 * (smooth[1:] - smooth[:-1]) / smooth[:-1]


def pla(values, period, window):
    """(start, end, slope) by Definitions 1 and 2, cut from the whole series and clipped to the window."""
    smooth, first, start, found = ema3(values, period), len(values) - window, 0, []
    for _, run in groupby(np.diff(smooth) > 0):
        end = start + len(list(run))
        if end > first:
            found.append(
                (max(start, first) - first, end - first, (smooth[end] - smooth[start]) / (end - start))
            )
        start = end
    return found


def dpla(one, other):
    """Eq. 4 and 5, by walking the common segments."""
    total = i = j = 0
    while i < len(one) and j < len(other):
        (start, end, slope), (other_start, other_end, other_slope) = one[i], other[j]
        total += abs(slope - other_slope) * (min(end, other_end) - max(start, other_start))
        i, j = i + (end <= other_end), j + (other_end <= end)
    return total


def split_terms(apart, members):
    """The terms of Eq. 7."""
    terms = {}
    for x in members:
        others = [apart[x][y] for y in members if y != x]
        close = [d for d in others if d < max(others) / 2]
        distant = [d for d in others if d >= max(others) / 2]
        terms[x] = (fmean(distant) - fmean(close)) / max(fmean(distant), fmean(close)) if close else 0
    return terms


def ctcs(apart, groups, delta, every_group):
    """One pass of Fig. 4 over `groups`, a dict from medoid to members. Returns the next such dict."""
    was = {x: medoid for medoid, members in groups.items() for x in members}
    groups, changed = {medoid: set() for medoid in groups}, set()
    for x in range(len(apart)):
        best = min(groups, key=lambda medoid: (apart[x][medoid], medoid != was.get(x)))
        if apart[x][best] > min((apart[best][other] for other in groups if other != best), default=np.inf):
            best = None
        else:
            groups[best].add(x)
        changed |= {best, was.get(x)} if best != was.get(x) else set()
    waiting, divided = [medoid for medoid in groups if every_group or medoid in changed], []
    while waiting:
        medoid = waiting.pop(0)
        if medoid in groups:
            waiting += _merge(apart, groups, medoid, divided) or _split(apart, groups, medoid, delta, divided)
    return groups


def _merge(apart, groups, one, divided):
    """Eq. 6."""
    other = min((medoid for medoid in groups if medoid != one), key=apart[one].__getitem__, default=None)
    if (
        other is None
        or groups[one] | groups[other] in divided
        or sum(fmean(apart[m][x] for x in groups[m]) for m in (one, other)) <= apart[one][other] / 2
    ):
        return []
    members = groups.pop(one) | groups.pop(other)
    tied = [x for x in sorted(members) if apart[x][one] + apart[x][other] <= apart[one][other] * (1 + 1e-5)]
    medoid = min(tied, key=lambda x: sum(apart[x][y] for y in members))
    groups[medoid] = members
    return [medoid]


def _split(apart, groups, medoid, delta, divided):
    terms = split_terms(apart, groups[medoid])
    pairs = list(combinations(sorted(x for x in terms if terms[x] > delta), 2))
    if fmean(terms.values()) <= delta or not pairs:
        return []
    one, other = max(pairs, key=lambda pair: apart[pair[0]][pair[1]])
    divided.append(members := groups.pop(medoid))
    groups[one] = {x for x in members if apart[x][one] <= apart[x][other]}
    groups[other] = members - groups[one]
    return [one, other]
