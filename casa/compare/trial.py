"""One method on one scene: running it, scoring it, and keeping both for the next run.

The stems and run.json lie in runs/<method>/<scene>/. The run and each metric carry a digest of
what they depend on, and are reused only while that is unchanged. Failures are always tried again.
"""

import errno
import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from casa.compare.alignment import line_up
from casa.compare.contenders import Contender, Kept, NotApplicable, Runnable, Written, in_words
from casa.compare.digests import digest
from casa.compare.listener import Hearing
from casa.compare.records import RUN_RECORD, RUNS, RunRecord, earlier_run
from casa.compare.results import FAILED, NOT_APPLICABLE, OK, Score
from casa.compare.scene_folders import StoredScene
from casa.compare.scoring import Values, measure
from casa.compare.stem_folders import MethodOutput, files_in, open_output, read_seconds, stem_files
from casa.compare.stopwatch import Stopwatch
from casa.errors import CasaError, InputError
from casa.storage.atomic import output_folder
from casa.storage.overwriting import inventory, unchanged

Result = TypeVar("Result")

_WARM_UP_S = 1
_MAX_NOTE = 300

_warm: set[str] = set()


@dataclass(frozen=True, slots=True, eq=False)
class Terms:
    """What all trials share. `metrics` maps each name to its digest."""

    output: Path
    metrics: Mapping[str, str]
    hearing: Hearing
    seed: int
    fresh: bool
    force: bool


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    scene: StoredScene
    contender: Contender
    terms: Terms

    @property
    def folder(self) -> Path:
        method = quote(self.contender.name, safe="", errors="backslashreplace")
        return self.terms.output / RUNS / method / self.scene.name

    def output(self) -> MethodOutput:
        """What the method gave, once it has run."""
        if isinstance(self.contender, Written):
            folder = self.contender.folder / self.scene.name
            files = files_in(folder)
            if not (files if self.contender.counts else stem_files(files)):
                raise InputError(f"There are no stems in {folder}.")
            return open_output(files, self.scene, self.folder)
        if isinstance(self.contender, Runnable | Kept) and (record := RunRecord.read(self.folder)):
            return open_output(
                [self.folder / name for name in record.files], self.scene, self.folder
            )
        return MethodOutput([self.scene.open_mixture(self.folder)] * len(self.scene.images))

    def outcome(self, status: str, note: str) -> Score:
        """A row with no values."""
        told = self._told() if status != NOT_APPLICABLE else ""
        scene, note = self.scene, self._note(note)
        return Score(scene.name, self.contender.name, scene.kind, status, told, note)

    def run(self) -> Score:
        """Do whatever is not on disk yet. Only a failure to write the output is raised."""
        try:
            self.contender.tell(self.scene)
        except NotApplicable as reason:
            return self.outcome(NOT_APPLICABLE, str(reason))
        try:
            record = self._stored() or self._separate()
            failures = self._score(record)
        except _Failure as failure:
            return self.outcome(FAILED, str(failure))
        values = dict(record.times)
        for name in self.terms.metrics.keys() - failures.keys():
            values |= record.values[name]
        return Score(
            scene=self.scene.name,
            method=self.contender.name,
            kind=self.scene.kind,
            status=OK,
            told=self._told(),
            values=values,
            failed_metrics={name: self._note(why) for name, why in failures.items()},
            order=tuple(record.order),
            scored_on=record.scored_on,
        )

    def _told(self) -> str:
        if isinstance(self.contender, Kept):
            return self.contender.endings[self.scene.name].told
        written = isinstance(self.contender, Written)
        return "unknown" if written else in_words(self.contender.tell(self.scene))

    def _note(self, message: str) -> str:
        scene, contender = self.scene, self.contender
        places = [scene.folder.parent, self.terms.output.parent]
        places += [contender.folder.parent] if isinstance(contender, Written) else []
        if scene.head and scene.head.parent != scene.folder:
            places.append(scene.head.parent)
        return as_note(message, places)

    def _run_digest(self) -> str:
        contender, scene = self.contender, self.scene
        own = contender.digest, contender.counts, _guarded(lambda: contender.scene_digest(scene))
        return digest(scene.digest, own, self._told(), self.terms.seed)

    def _stored(self) -> RunRecord | None:
        if isinstance(self.contender, Kept):
            return self._kept(self.contender)
        record = None if self.terms.fresh else RunRecord.read(self.folder)
        if record is None or record.run_digest != self._run_digest():
            return None
        return record if self._is_intact(record) else None

    def _kept(self, contender: Kept) -> RunRecord:
        ending, record = contender.endings[self.scene.name], RunRecord.read(self.folder)
        if ending.status == FAILED:
            raise _Failure(ending.note)
        if not (record and record.scene_digest == self.scene.digest and self._is_intact(record)):
            raise _Failure("Its stems were changed or removed. Name it again with --method.")
        return record

    def _is_intact(self, record: RunRecord) -> bool:
        return len(unchanged(self.folder, record.files)) == len(record.files)

    def _separate(self) -> RunRecord:
        record, contender = (
            RunRecord(self._run_digest(), scene_digest=self.scene.digest),
            self.contender,
        )
        sure = [RUN_RECORD, *["voice_1.wav"] * isinstance(contender, Runnable)]
        with output_folder(
            self.folder, replaces=earlier_run(self.folder), writes=sure, force=self.terms.force
        ) as folder:
            if isinstance(contender, Runnable):
                record.times = _guarded(lambda: self._timed(contender, folder))
            elif isinstance(contender, Written):
                seconds = _guarded(lambda: read_seconds(contender.folder / self.scene.name))
                record.times = {} if seconds is None else {"run_time_s": seconds}
            record.files = inventory(folder)
            record.save(folder)
        return record

    def _timed(self, contender: Runnable, folder: Path) -> Values:
        scene, seed, watch = self.scene, self.terms.seed, Stopwatch()
        if contender.trusted and contender.digest not in _warm:
            with suppress(Exception):
                length = min(_WARM_UP_S * scene.rate, scene.n_samples)
                contender.warm_up(scene, seed, scene.open_mixture(folder).read(0, length))
                _warm.add(contender.digest)
        contender.run(scene, seed, folder, watch)
        return watch.times

    def _score(self, record: RunRecord) -> dict[str, str]:
        """Add the missing metrics to the record. Returns why any of them failed."""
        scene, counts = self.scene, self.contender.counts
        wanted = {name: digest(code, scene.target) for name, code in self.terms.metrics.items()}
        missing = [name for name in wanted if record.metric_digests.get(name) != wanted[name]]
        if not missing:
            return {}
        try:
            found = _guarded(lambda: line_up(scene.open_truth(self.folder), self.output(), counts))
        except _Failure:
            record.run_digest = ""  # So that the method is tried again.
            record.save(self.folder)
            raise
        record.order, record.scored_on, failures = found.order, found.scored_on, {}
        measured = partial(measure, with_gain=not found.like_the_mixture)
        for name in missing:
            try:
                record.values[name] = _guarded(partial(measured, name, found, self.terms.hearing))
                record.metric_digests[name] = wanted[name]
            except _Failure as failure:
                failures[name] = str(failure)
        record.save(self.folder)
        return failures


def as_note(message: str, places: Iterable[Path]) -> str:
    """One short line for the tables, which get shared: paths in it start from one of `places`."""
    for place in sorted((p for p in places if p != p.parent), key=lambda p: -len(p.parts)):
        message = message.replace(f"{place}{os.sep}", "")
    return " ".join(message.split())[:_MAX_NOTE]


class _Failure(Exception):
    """A method, a metric or a scene went wrong."""


def _guarded(action: Callable[[], Result]) -> Result:
    """Turn any error, a call of `sys.exit` included, into a `_Failure`."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # Results are checked to be finite.
            return action()
    except (Exception, SystemExit) as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        kind = "" if isinstance(error, CasaError) else f"{type(error).__name__}: "
        raise _Failure(f"{kind}{error}") from error
