"""The sentences of summaries and explanations."""

from dataclasses import replace

from streamkin.compiled import Array
from streamkin.results import MEMBER, OUTLIER, STALE, WARMING, Explanation, Structure
from streamkin.times import spell_time

_STRUCTURES = {
    "clear": "fall into {groups} clear groups",
    "weak": "fall into {groups} groups, with no sharp gaps between them",
    "alike": "are alike, and form one group",
    "unrelated": "are unrelated, and fall into no groups",
}


def summary(structure: Structure, groups: int, states: Array, needs: str | None) -> str:
    """`states` counts the streams in each state."""
    if structure == "too few":
        each = f"at least 3 streams, each with {needs}" if needs else "more readings"
        return f"Not enough to compare: it takes {each}. There {_are(int(states.sum()), 'stream')}."
    found = f"{states[MEMBER]:,} streams {_STRUCTURES[structure].format(groups=groups)}."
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
        wanted = f": it takes at least 3 streams, each with {needs}" if needs else ""
        return f"{stream} cannot be compared at present{wanted}."
    group = f"group {facts.compared_with} ({', '.join(map(str, facts.peers[:3]))})"
    where = f"{facts.distance:.2f} from the centre, and the line is at {facts.line:.2f}"
    if facts.state == "member":
        origin = "" if left is None else f", which left group {left},"
        return f"{stream} has been in {group}{origin} since {since}. It lies {where}."
    standing = (
        f"left {group} at {since}"
        if left is not None
        else f"fits no group as of {since}; the nearest is {group}"
    )
    why = (
        "It used to move in step with some other streams, and now does with none"
        if lonely
        else f"It lies {where}"
    )
    return f"{stream} {standing}. {why}: {facts.difference.how}."


def _are(count: int, noun: str) -> str:
    return f"is 1 {noun}" if count == 1 else f"are {count:,} {noun}s"
