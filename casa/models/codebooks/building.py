"""Building a codebook from speech, and counting an existing one's transitions afresh."""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from casa.audio.finding import SOUND_ENDINGS
from casa.audio.reading import MAX_HOURS
from casa.errors import InputError
from casa.models.codebooks import files
from casa.models.codebooks.corpus import (
    Analysed,
    Clip,
    Speech,
    analyse_clips,
    find_sources,
    fingerprint,
    open_clips,
)
from casa.models.codebooks.counting import with_counts
from casa.progress import announce_compiling, progress_bar
from casa.storage.hdf5 import create_model
from casa.storage.overwriting import protect_inputs
from codebook import MAX_ENTRIES, Analysis, Codebook
from codebook.entries import cluster

DEFAULT_ENTRIES = 100_000
DEFAULT_FRAMES = 2_000_000
MAX_FRAMES = 10_000_000
_FRAMES_PER_ENTRY = DEFAULT_FRAMES // DEFAULT_ENTRIES
_FEW_FRAMES_PER_ENTRY = 5
_BUILD, _COUNT = "casa codebook build", "casa codebook count"

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Built:
    """A codebook, how many clips went into it, and why each of the others was skipped."""

    codebook: Codebook
    clips: int
    skipped: tuple[str, ...]


def build_codebook(
    speech: Speech,
    output: str | PathLike[str] | None = None,
    *,
    entries: int | None = None,
    frames: int | None = None,
    rate: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
) -> Built:
    """Cluster some frames of the speech, and count transitions over all of it.

    An interrupted build resumes when it is run again with the same `output`.

    Parameters
    ----------
    speech
        Files, folders of them, or arrays sampled at `rate`. Each is scaled to unit power.
    entries
        By default one for every 20 clustered frames, up to 100,000.
    frames
        How many to cluster, drawn at random with `seed`. By default up to 2,000,000.
    jobs, scheduler
        Processes, or a Dask cluster, for the analysis and the counting. One process uses all cores.
    force
        Replace a file at `output` that is not a codebook from an earlier build.
    """
    _check_sizes(entries, frames, seed)
    analysis, sources = Analysis(), find_sources(speech)
    skipped: list[str] = []
    with _work_folder(output, sources, _BUILD, force) as folder:
        clips = open_clips(sources, rate, skipped)
        _check_amount(_claimed_frames(clips, analysis), entries or 1, analysis)
        analysed = analyse_clips(clips, analysis, folder, skipped, jobs=jobs, scheduler=scheduler)
        available = sum(clip.n_frames for clip in analysed)
        _check_amount(available, entries or 1, analysis)
        entries, frames = _choose_sizes(entries, frames, available)
        tree = folder / f"{fingerprint([c.path.name for c in analysed], entries, frames, seed)}.h5"
        try:
            book = files.load_codebook(tree)
        except InputError:
            book = _cluster(_draw_frames(analysed, frames, seed), entries, analysis)
            files.save_codebook(book, tree, force=True)
        book = with_counts(book, analysed, jobs=jobs, scheduler=scheduler)
        if output is not None:
            files.save_codebook(book, output, sources, command=_BUILD, force=force)
    return Built(book, len(analysed), tuple(skipped))


def count_codebook(
    codebook: files.CodebookLike,
    speech: Speech,
    output: str | PathLike[str] | None = None,
    *,
    entries: int | None = None,
    rate: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    force: bool = False,
) -> Built:
    """Keep a codebook's spectra, cut to `entries`, and count its transitions on other speech.

    None is the built-in codebook. The other arguments are those of `build_codebook`.
    """
    book, sources = files.as_codebook(codebook, entries), find_sources(speech)
    skipped: list[str] = []
    inputs = [files.BUILT_IN, codebook, *sources]
    with _work_folder(output, inputs, _COUNT, force) as folder:
        clips = open_clips(sources, rate, skipped)
        _check_amount(_claimed_frames(clips, book.analysis), 1, book.analysis)
        analysed = analyse_clips(
            clips, book.analysis, folder, skipped, jobs=jobs, scheduler=scheduler
        )
        _check_amount(sum(clip.n_frames for clip in analysed), 1, book.analysis)
        book = with_counts(book, analysed, jobs=jobs, scheduler=scheduler)
        if output is not None:
            files.save_codebook(book, output, inputs, command=_COUNT, force=force)
    return Built(book, len(analysed), tuple(skipped))


@contextmanager
def _work_folder(
    output: str | PathLike[str] | None, inputs: Iterable[object], command: str, force: bool
) -> Iterator[Path]:
    """Where finished steps are kept, beside the output, until the job succeeds or is refused."""
    announce_compiling()
    if output is None:
        with TemporaryDirectory() as name:
            yield Path(name)
        return
    _check_output(output, inputs, command, force)
    target = Path(output).resolve()
    folder = target.with_name(f".casa-{fingerprint(target.name)}.resume")
    if folder.exists():
        _log.info("Resuming from %s.", folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    except BaseException as error:
        if isinstance(error, _Refusal) or not os.listdir(folder):
            shutil.rmtree(folder, ignore_errors=True)
        else:
            _log.info("Run the same command to resume. The work so far is in %s.", folder)
        raise
    shutil.rmtree(folder, ignore_errors=True)


class _Refusal(InputError):
    """The speech does not fit the job, so there is nothing to resume."""


def _check_output(
    output: str | PathLike[str], inputs: Iterable[object], command: str, force: bool
) -> None:
    """Refuse, before the long work, a place that cannot or must not be written."""
    protect_inputs(inputs, [Path(output)])
    if Path(output).suffix.lower() in SOUND_ENDINGS:
        raise InputError(f"{output} is named like audio. Give the codebook a name such as book.h5.")
    with (
        suppress(StopIteration),
        create_model(output, files.FORMAT, inputs, command=command, force=force),
    ):
        raise StopIteration


def _check_sizes(entries: int | None, frames: int | None, seed: int) -> None:
    for name, value, limit in (("entries", entries, MAX_ENTRIES), ("frames", frames, MAX_FRAMES)):
        if value is not None and not 1 <= value <= limit:
            raise InputError(f"The number of {name} must be from 1 to {limit:,}, not {value:,}.")
    if entries and frames and entries > frames:
        raise InputError(
            f"{frames:,} frames cannot make {entries:,} entries. Ask for about "
            f"{_FRAMES_PER_ENTRY} frames for each entry."
        )
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")


def _claimed_frames(clips: list[Clip], analysis: Analysis) -> int:
    """The most that the headers promise. Only decoding tells the length of an inexact one."""
    exact = [clip for clip in clips if clip.exact and clip.seconds < 3600 * MAX_HOURS]
    promised = sum(int(clip.seconds * analysis.rate / analysis.hop) + 2 for clip in exact)
    return promised + (MAX_ENTRIES if len(exact) < len(clips) else 0)


def _check_amount(available: int, entries: int, analysis: Analysis) -> None:
    frames_per_minute = 60 * analysis.rate / analysis.hop
    if available == 0:
        raise _Refusal("There is no usable speech: every input was skipped.")
    if available < entries:
        raise _Refusal(
            f"Too little speech for {entries:,} entries: there are {available:,} frames "
            f"({available / frames_per_minute:.1f} minutes). Give about "
            f"{entries * _FRAMES_PER_ENTRY / frames_per_minute:,.1f} minutes, or ask for "
            f"{max(available // _FRAMES_PER_ENTRY, 1):,} entries."
        )
    if available > files.MAX_TRANSITIONS:
        raise _Refusal(
            f"There are {available / frames_per_minute / 60:,.0f} hours of speech, beyond the "
            f"limit of {files.MAX_TRANSITIONS / frames_per_minute / 60:,.0f}. Give a part of it."
        )


def _choose_sizes(entries: int | None, frames: int | None, available: int) -> tuple[int, int]:
    if frames is not None and frames > available:
        _log.warning(
            "There are only %s frames, not %s: all are used.", f"{available:,}", f"{frames:,}"
        )
    usual = min(max(DEFAULT_FRAMES, _FRAMES_PER_ENTRY * (entries or 0)), MAX_FRAMES)
    frames = min(frames or usual, available)
    if entries is None:
        return min(max(frames // _FRAMES_PER_ENTRY, 1), DEFAULT_ENTRIES), frames
    if frames < _FEW_FRAMES_PER_ENTRY * entries:
        _log.warning(
            "%s frames are few for %s entries; about %s for each entry is usual.",
            f"{frames:,}", f"{entries:,}", _FRAMES_PER_ENTRY,
        )  # fmt: skip
    return entries, frames


def _draw_frames(clips: list[Analysed], count: int, seed: int) -> NDArray[np.float32]:
    random = np.random.default_rng(seed)
    shares = random.multivariate_hypergeometric([clip.n_frames for clip in clips], count)
    return np.concatenate(
        [
            clip.read()[np.sort(random.choice(clip.n_frames, share, replace=False))]
            for clip, share in zip(clips, shares, strict=True)
        ]
    )


def _cluster(frames_db: NDArray[np.floating], entries: int, analysis: Analysis) -> Codebook:
    with progress_bar("Clustering", len(frames_db)) as advance:
        return cluster(frames_db, entries, analysis, advance)
