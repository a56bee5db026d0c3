"""Lining a method's stems up with the truth, so that a delay or a missing ear is not its score."""

from collections.abc import Iterator
from contextlib import suppress

from casa.compare.matching import Matching
from casa.compare.stem_folders import MethodOutput
from casa.compare.truth import Truth
from casa.errors import InputError
from casa.metrics.delay import likeliest_delay

_CLEARLY_DB = 0.5
"""A delay, its fraction of a sample, or a later channel must each add this much SI-SDR."""
_CHANCE_DB = -15
"""Unrelated sounds fit about this well at their luckiest delay."""


def line_up(truth: Truth, output: MethodOutput, counts: bool) -> Matching:
    """The matching at the stems' delay and, if they have one channel, at the one they fit best."""
    widths, n_channels = {stem.n_channels for stem in output.stems}, truth.mixture.n_channels
    if len(widths) > 1:
        raise InputError(f"Some stems have one channel and some {n_channels}. Make them alike.")
    channels = range(n_channels) if widths - {n_channels} else [None]
    found, refusals = [], []
    for channel in channels:
        try:
            found.append(_clearly_best(_at_delays(truth, output, counts, channel)))
        except InputError as refusal:  # A talker may be silent in one channel only.
            refusals.append(refusal)
    if not found:
        raise refusals[0]
    return _clearly_best(iter(found))


def _at_delays(
    truth: Truth, output: MethodOutput, counts: bool, channel: int | None
) -> Iterator[Matching]:
    """With no delay, with the likeliest in whole samples, and with its fraction too."""
    yield (plain := Matching(truth, output, counts, channel=channel))
    if not plain.n_sounding:
        return
    likeliest = likeliest_delay(output.stems, plain.truth.images, truth.rate)
    for delay in filter(None, dict.fromkeys((round(likeliest), likeliest))):
        with suppress(InputError):  # All of some sound lies in the end that the delay cuts off.
            moved = Matching(truth, output, counts, channel=channel, delay=delay)
            if moved.fit_db > _CHANCE_DB:
                yield moved


def _clearly_best(candidates: Iterator[Matching]) -> Matching:
    best = next(candidates)
    for candidate in candidates:
        if candidate.fit_db > best.fit_db + _CLEARLY_DB:
            best = candidate
    return best
