"""Who spoke when, as RTTM, as Audacity's labels and as Praat's TextGrid."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path

from casa.estimate.turns import Turns
from casa.metrics.rttm import TURNS, write_rttm

ON_REQUEST = {"audacity": "turns.txt", "textgrid": "turns.TextGrid"}
"""The file of each format other than RTTM."""


def write_turns(
    folder: Path, recording: str, turns: Turns, duration_s: float, formats: Collection[str]
) -> None:
    """Write turns.rttm, and the `formats` asked for, into a result folder."""
    write_rttm(folder / TURNS, recording, turns)
    for format in formats:
        lines = _labels(turns) if format == "audacity" else _text_grid(turns, duration_s)
        text = "".join(f"{line}\n" for line in lines)
        (folder / ON_REQUEST[format]).write_text(text, "utf-8", newline="\n")


def _labels(turns: Turns) -> Iterator[str]:
    rows = sorted((*span, name) for name, spans in turns.items() for span in spans.tolist())
    return (f"{start:.3f}\t{stop:.3f}\t{name}" for start, stop, name in rows)


def _text_grid(turns: Turns, duration_s: float) -> Iterator[str]:
    """A tier a talker, whose intervals cover the recording. No stem's name holds a quote."""
    extent = ["xmin = 0", f"xmax = {duration_s!r}"]
    yield from ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent]
    yield from ["tiers? <exists>", f"size = {len(turns)}", "item []:"]
    for tier, (name, spans) in enumerate(turns.items(), 1):
        edges = pairwise([0.0, *spans.ravel().tolist(), duration_s])
        intervals = [(a, b, name if k % 2 else "") for k, (a, b) in enumerate(edges) if a < b]
        yield f"    item [{tier}]:"
        for line in ('class = "IntervalTier"', f'name = "{name}"', *extent):
            yield f"        {line}"
        yield f"        intervals: size = {len(intervals)}"
        for number, (start, stop, text) in enumerate(intervals, 1):
            yield f"        intervals [{number}]:"
            for line in (f"xmin = {start!r}", f"xmax = {stop!r}", f'text = "{text}"'):
                yield f"            {line}"
