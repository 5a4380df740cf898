"""When has a fleet held enough of its first readings to fix the step and the grid?

The answer is the shortest stretch of event time that is enough, so the size of the batches never enters.
"""

import math
from itertools import chain

from streamkin.clock.poll import Poll
from streamkin.engine.settings import Form, Settings
from streamkin.methods import Model
from streamkin.shards import Shards, opening
from streamkin.survey import Survey

READINGS_EACH = 6  # that most streams must have: five gaps show a spacing
PLENTY_EACH = 64  # or so many a stream on average, when the fleet is tiny or most streams are slow,
PLENTY = 1000  # and so many in all
MOST = 20_000_000  # rows are enough in any case


def first_stretch(shards: Shards, fewest: int) -> float | None:
    """The time up to which the held readings are enough, if there is one and later readings follow it."""
    rows = Poll(lambda low, high: list(chain(*shards.ask(opening.all_times, low, high))))
    seen, ripe = _having(shards, 1), _having(shards, READINGS_EACH)
    time, streams, least, latest = -math.inf, 0, rows.at(fewest), rows.at(max(0, rows.count - 1))
    while True:  # the streams seen so far ask for a time, by which more may have been seen
        most_are_ripe = max(least, ripe.at(max(2, streams // 2)))
        needed = min(most_are_ripe, rows.at(min(max(PLENTY_EACH * streams, PLENTY), MOST)))
        if needed >= latest:
            return None
        if needed <= time:
            return time
        time, streams = needed, seen.before(math.nextafter(needed, math.inf))


def shows_spacing(shards: Shards) -> bool:
    """Whether a user who will not wait can be given an answer. With less, no streams could be compared."""
    return _having(shards, 4).count >= 3


def first_model(shards: Shards, settings: Settings, form: Form, until: float) -> Model:
    """From the held readings up to that time. It raises an InputError if the settings cannot suit them."""
    survey = Survey.join(shards.ask(opening.survey, form.channels, form.dated, until)).digest()
    model = settings.method.model(survey, settings.lengths(form.dated)[0], live=True)
    shards.check_fit(model)
    return model


def _having(shards: Shards, count: int) -> Poll:
    return Poll(lambda low, high: shards.ask(opening.nth_times, count, low, high))
