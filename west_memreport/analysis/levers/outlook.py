"""What the estimates alone say about reaching an image's targets."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ...records.levers import Lever, SizedBuffer
from ...records.shrink import Outlook
from .candidate import Candidate, in_order
from .catalogue import Catalogue
from .choosing import Chooser
from .forecast import Choice, Forecast
from .milder import worth_allowing

_SIZES = re.compile("SIZE|COUNT|BUF|STACK|HEAP|POOL")
"""Other options, such as the number of CPUs, have a part in a size but are no lever."""
_BUFFERS, _LEAST_BUFFER = 4, 512


def forecast_of(short: Mapping[str, int], catalogue: Catalogue) -> Forecast:
    paths = [key for key in short if " " in key]
    return Forecast(short, lambda choice: catalogue.together(choice, paths))


def outlook_of(
    short: Mapping[str, int], candidates: Sequence[Candidate], catalogue: Catalogue
) -> tuple[Outlook, tuple[Lever, ...]]:
    """With the levers that are worth allowing."""
    forecast = forecast_of(short, catalogue)
    chooser = Chooser(forecast, 0)
    usable = [c for c in candidates if c.lever.automatic]
    choice = estimated = chooser.choose([c for c in usable if c.lever.saves is not None])
    reachable: bool | None = not chooser.gap(choice)
    if not reachable and not chooser.gap(guessed := chooser.choose(usable)):
        choice, reachable = guessed, None
        estimated = frozenset(c for c in guessed if c.lever.saves is not None)
    left = _left(forecast, estimated)
    outlook = Outlook(reachable, _levers(choice), left, largest_buffers(short, catalogue))
    return outlook, worth_allowing(forecast, candidates, choice, fits=reachable is not False)


def few_levers(
    short: Mapping[str, int], catalogue: Catalogue, most: int
) -> tuple[tuple[Lever, ...], dict[str, int]]:
    """Levers to take together, and what they are estimated to leave over."""
    forecast = forecast_of(short, catalogue)
    over = [key for key, size in short.items() if size > 0]
    usable = [
        candidate
        for candidate in catalogue.known()
        if candidate.lever.automatic
        and any((candidate.lever.saves or {}).get(key, 0) > 0 for key in over)
    ]
    choice = Chooser(forecast, 0).few(usable, most)
    return _levers(choice), {key: size for key, size in _left(forecast, choice).items() if size > 0}


def largest_buffers(short: Mapping[str, int], catalogue: Catalogue) -> tuple[SizedBuffer, ...]:
    sizes: Counter[tuple[str, str]] = Counter()
    counted = set()
    for option, items in catalogue.estimator.sized.items():
        for item in items:
            if _SIZES.search(option) and short.get(item.region, 0) > 0 and item not in counted:
                counted.add(item)
                sizes[option, item.region] += item.size
    largest = sizes.most_common(_BUFFERS)
    return tuple(SizedBuffer(*key, size) for key, size in largest if size >= _LEAST_BUFFER)


def _left(forecast: Forecast, choice: Choice) -> dict[str, int]:
    short = forecast.short(choice) or forecast.start
    return {key: math.ceil(size) for key, size in short.items()}


def _levers(choice: Choice) -> tuple[Lever, ...]:
    return tuple(candidate.lever for candidate in in_order(choice))
