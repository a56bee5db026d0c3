"""One method on one scene: running it, scoring it, and keeping both for the next run.

The stems and run.json lie in runs/<method>/<scene>/. The run and each metric carry a digest of
what they depend on, and are reused only while that is unchanged. Failures are always tried again.
"""

import json
import math
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from casa.audio.writing import write_audio
from casa.compare.contenders import Contender, NotApplicable, Runnable, Written, in_words
from casa.compare.digests import digest, files_digest
from casa.compare.results import FAILED, NOT_APPLICABLE, OK, Score
from casa.compare.scenes import Samples, Scene
from casa.compare.scoring import METRICS, Evidence, Values
from casa.compare.stem_folders import TRACKS, Stems, conform, read_seconds, read_stems, stem_files
from casa.errors import CasaError, InputError
from casa.estimate.types import Tracks, voice_name
from casa.metrics.audiogram import Audiogram
from casa.separation.tracks_file import write_tracks
from casa.storage.atomic import output_file, output_folder

Result = TypeVar("Result")

FORMAT_VERSION = 1
RUNS = "runs"
_RECORD = "run.json"
_WARM_UP_S = 1
_MAX_NOTE = 300

_warm: set[str] = set()


@dataclass(frozen=True, slots=True, eq=False)
class Terms:
    """What all trials share. `metrics` maps each name to its digest."""

    output: Path
    metrics: Mapping[str, str]
    audiogram: Audiogram
    seed: int
    fresh: bool


@dataclass(slots=True)
class _Record:
    """The content of run.json."""

    run_digest: str
    stems_digest: str = ""
    times: Values = field(default_factory=dict)
    order: list[int] = field(default_factory=list)
    metric_digests: dict[str, str] = field(default_factory=dict)
    values: dict[str, Values] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    scene: Scene
    contender: Contender
    terms: Terms

    @property
    def folder(self) -> Path:
        method = quote(self.contender.name, safe="", errors="backslashreplace")
        return self.terms.output / RUNS / method / self.scene.name

    def stems(self, mixture: Samples) -> Stems:
        """What the method gave, once it has run."""
        if isinstance(self.contender, Written):
            return read_stems(
                self.contender.folder / self.scene.name, mixture.shape, self.scene.rate
            )
        if isinstance(self.contender, Runnable):
            return read_stems(self.folder, mixture.shape, self.scene.rate)
        return Stems([mixture] * len(self.scene.images))

    def outcome(self, status: str, note: str) -> Score:
        """A row with no values."""
        told = self._told() if status != NOT_APPLICABLE else ""
        return Score(self.scene.name, self.contender.name, self.scene.kind, status, told, note)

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
            failed_metrics=failures,
            order=tuple(record.order),
        )

    def _told(self) -> str:
        written = isinstance(self.contender, Written)
        return "unknown" if written else in_words(self.contender.tell(self.scene))

    def _run_digest(self) -> str:
        contender, scene = self.contender, self.scene
        own = contender.digest, _guarded(lambda: contender.scene_digest(scene))
        return digest(scene.digest, own, self._told(), self.terms.seed)

    def _stored(self) -> _Record | None:
        try:
            record = _Record(**json.loads((self.folder / _RECORD).read_bytes()))
        except (OSError, ValueError, TypeError):
            return None
        wanted = FORMAT_VERSION, self._run_digest(), _stems_digest(self.folder)
        valid = (record.format_version, record.run_digest, record.stems_digest) == wanted
        return record if valid and not self.terms.fresh else None

    def _separate(self) -> _Record:
        record, contender = _Record(self._run_digest()), self.contender
        ours = ["voice_*.wav", TRACKS, _RECORD]
        with output_folder(self.folder, replaces=ours) as folder:
            if isinstance(contender, Runnable):
                (stems, tracks), record.times = _guarded(lambda: self._timed(contender))
                for index, stem in enumerate(stems):
                    write_audio(folder / f"{voice_name(index)}.wav", stem, self.scene.rate)
                if tracks is not None:
                    write_tracks(folder, tracks)
            elif isinstance(contender, Written):
                seconds = _guarded(lambda: read_seconds(contender.folder / self.scene.name))
                record.times = {} if seconds is None else {"run_time_s": seconds}
            record.stems_digest = _stems_digest(folder)
            _save(record, folder)
        return record

    def _timed(self, contender: Runnable) -> tuple[tuple[list[Samples], Tracks | None], Values]:
        scene, mixture = self.scene, self.scene.read_mixture()
        separate = contender.prepare(scene, contender.tell(scene), self.terms.seed)
        if contender.trusted and contender.digest not in _warm:
            # Importing and compiling happen once in a process, and are no part of a scene's time.
            with suppress(Exception):
                separate(mixture[:, : _WARM_UP_S * scene.rate])
                _warm.add(contender.digest)
        wall, cpu = time.perf_counter(), time.process_time()
        stems, tracks = separate(mixture)
        times = {"run_time_s": time.perf_counter() - wall, "cpu_time_s": time.process_time() - cpu}
        if len(stems) < len(scene.images):
            raise InputError(f"It gave {len(stems)} stem(s) for {len(scene.images)} talker(s).")
        return ([conform(s, mixture.shape, scene.rate, "A stem") for s in stems], tracks), times

    def _score(self, record: _Record) -> dict[str, str]:
        """Add the missing metrics to the record. Returns why any of them failed."""
        wanted = self.terms.metrics
        missing = [name for name in wanted if record.metric_digests.get(name) != wanted[name]]
        if not missing:
            return {}
        evidence, failures = _guarded(self._evidence), {}
        record.order = evidence.order
        for name in missing:
            try:
                record.values[name] = _guarded(lambda: _measure(name, evidence))  # noqa: B023
                record.metric_digests[name] = wanted[name]
            except _Failure as failure:
                failures[name] = str(failure)
        _save(record, self.folder)
        return failures

    def _evidence(self) -> Evidence:
        mixture, terms = self.scene.read_mixture(), self.terms
        return Evidence(self.scene, mixture, self.stems(mixture), terms.audiogram, terms.seed)


class _Failure(Exception):
    """A method, a metric or a scene went wrong."""


def _guarded(action: Callable[[], Result]) -> Result:
    """Turn any error, a call of `sys.exit` included, into a `_Failure` of one short line."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # Results are checked to be finite.
            return action()
    except (Exception, SystemExit) as error:
        kind = "" if isinstance(error, CasaError) else f"{type(error).__name__}: "
        raise _Failure(kind + " ".join(str(error).split())[:_MAX_NOTE]) from error


def _measure(name: str, evidence: Evidence) -> Values:
    values = METRICS[name].measure(evidence)
    if not all(map(math.isfinite, values.values())):
        raise CasaError("The result is not a finite number.")
    return values


def _stems_digest(folder: Path) -> str:
    return files_digest([*stem_files(folder), folder / TRACKS])


def _save(record: _Record, folder: Path) -> None:
    with output_file(folder / _RECORD) as partial:
        partial.write_text(json.dumps(asdict(record), indent=1) + "\n")
