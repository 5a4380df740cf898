"""The sentences of summaries and explanations."""

import math
from collections.abc import Sequence
from dataclasses import replace

from streamkin.compiled import Array
from streamkin.methods import Model
from streamkin.results import MEMBER, OUTLIER, STALE, WARMING, Explanation, Group, Structure
from streamkin.times import spell_time

_STRUCTURES = {
    "clear": "fall into {groups} clear groups",
    "weak": "fall into {groups} groups, with no sharp gaps between them",
    "alike": "are alike, and form one group",
    "unrelated": "are unrelated, and fall into no groups",
}


def summary(
    structure: Structure, groups: Sequence[Group], states: Array, needs: str | None, fewest: int
) -> str:
    """`states` counts the streams in each state."""
    if structure == "too few":
        each = f"at least {fewest} streams, each with {needs}" if needs else "more readings"
        return f"Not enough to compare: it takes {each}. There {_are(int(states.sum()), 'stream')}."
    found = f"{states[MEMBER]:,} streams {_STRUCTURES[structure].format(groups=len(groups))}."
    if len(groups) > 1 and (loose := [str(group.id) for group in groups if not group.alike]):
        found += f" Those in group{'s' * (len(loose) > 1)} {', '.join(loose)} have little in common."
    others = [
        f"{count:,} {singular if count == 1 else plural}"
        for count, singular, plural in (
            (states[OUTLIER], "is an outlier", "are outliers"),
            (states[WARMING], "has too few readings", "have too few readings"),
            (states[STALE], "has gone silent", "have gone silent"),
        )
        if count
    ]
    return f"{found} {'; '.join(others)}." if others else found


def notes(model: Model, structure: Structure) -> tuple[str, ...]:
    blind = "with no shared trend there is none to leave; density finds streams whose values differ"
    return model.notes + (blind,) * (structure == "unrelated" and model.timing.by_tick)


def explained(
    facts: Explanation, *, left: int | None = None, lonely: bool = False, needs: str | None = None
) -> Explanation:
    """The facts with their sentence. `left` is the group that the stream, or its whole group, has left."""
    return replace(facts, sentence=_sentence(facts, left, lonely, needs))


def _sentence(facts: Explanation, left: int | None, lonely: bool, needs: str | None) -> str:
    stream, since = facts.stream, "" if facts.since is None else spell_time(facts.since)
    if facts.state == "stale":
        return f"{stream} had gone silent by {since}, and needs {needs} to be compared again."
    if facts.difference is None:
        wanted = f": it needs {needs}, and two other streams that have as much" if needs else ""
        return f"{stream} cannot be compared at present{wanted}."
    peers = f" ({', '.join(map(str, facts.peers[:3]))})" if facts.peers else ""
    group = f"group {facts.compared_with}{peers}"
    if facts.state == "member":
        origin = "" if left is None else f", which left group {left},"
        return f"{stream} has been in {group}{origin} since {since}. {_distance(facts)}"
    standing = (
        f"left {group} at {since}"
        if left is not None
        else f"fits no group as of {since}; it is most like {group}"
    )
    why = "It used to move in step with some streams, and now does with none." if lonely else _distance(facts)
    how = facts.difference.how
    return f"{stream} {standing}. {how[0].upper()}{how[1:]}. {why}"


def _distance(facts: Explanation) -> str:
    distance, line = facts.distance or 0.0, facts.line or 0.0
    if not math.isfinite(distance):
        return "Their readings do not overlap enough to measure how far apart they are."
    lies = f"It lies {distance:.2f} from the centre"
    if facts.state == "member" and distance > line:
        return f"{lies}, past the line at {line:.2f}, and will leave if that lasts."
    if facts.state == "outlier" and distance <= line:
        return f"{lies}, inside the line at {line:.2f}, but must stay well inside it to be a member."
    return f"{lies}, and the line is at {line:.2f}."


def _are(count: int, noun: str) -> str:
    return f"is 1 {noun}" if count == 1 else f"are {count:,} {noun}s"
