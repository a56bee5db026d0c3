"""Running a method, while a second thread turns its estimates into sound."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import NamedTuple, Protocol

from threadpoolctl import threadpool_limits

from casa.audio.matched import MatchedEars
from casa.audio.recording import Recording
from casa.errors import CasaError
from casa.estimate.roles import RoleChanges
from casa.estimate.timeline import Piece, Timeline, join_tracks
from casa.estimate.types import SourceEstimate, Spectra, Tracks
from casa.methods.protocol import Settings
from casa.methods.registry import MethodEntry
from casa.progress import announce_compiling, progress_bar
from casa.synthesis.peaks import PeakMeter
from casa.synthesis.stems import StemRenderer, Stems


class Sink(Protocol):
    """Where the bulky results go, piece by piece and in order."""

    def add_sound(self, start: int, stems: Stems) -> None:
        """A block at the input's rate. Earlier blocks may have lacked some of its names."""

    def add_spectra(self, spectra: Spectra) -> None: ...


class Findings(NamedTuple):
    """The names of the stems, any tracks, and the roles if those were decided live."""

    names: list[str]
    tracks: Tracks | None = None
    roles: RoleChanges = ()


def run_method(
    entry: MethodEntry, recording: Recording, settings: Settings, sink: Sink
) -> Findings:
    """Send stems and spectra to `sink`."""
    method = entry.load()
    announce_compiling()
    matched = None
    if entry.calibrated:
        from casa.calibration.checking import match_ears

        matched = match_ears(recording, settings.head)
    stage = _SynthesisStage(recording, matched, sink)
    with (
        threadpool_limits(1, "blas"),  # BLAS rounds differently on each number of threads.
        progress_bar(Path(recording.audio.label).name, recording.n_samples) as advance,
        ThreadPoolExecutor(1, "casa-synthesis") as worker,
    ):
        pending: Future[None] | None = None
        covered = 0
        for estimate in method(matched or recording, settings):
            if not isinstance(estimate, SourceEstimate):
                raise CasaError(f"The method gave a {type(estimate).__name__}, no SourceEstimate.")
            if pending is not None:
                pending.result()
            pending = worker.submit(copy_context().run, stage.add, estimate)
            advance(estimate.stop - covered)
            covered = estimate.stop
            del estimate  # Or it would stay in memory while the next one is made.
        if pending is not None:
            pending.result()
        return stage.finish()


class _SynthesisStage:
    def __init__(self, recording: Recording, matched: MatchedEars | None, sink: Sink) -> None:
        self._audio, self._sink = recording.audio, sink
        self._renderer, self._timeline = StemRenderer(recording, matched), Timeline(recording)
        self._peaks = PeakMeter()
        self._names: list[str] = []
        self._tracks: list[Tracks] = []

    def add(self, estimate: SourceEstimate) -> None:
        self._deliver(self._renderer.add(estimate), self._timeline.add(estimate))

    def finish(self) -> Findings:
        self._deliver(self._renderer.finish(), self._timeline.finish())
        self._peaks.warn(self._audio.label, "turn the recording down, or remix it lower,")
        duration_s = self._audio.samples.n_samples / self._audio.rate
        return Findings(
            self._names, join_tracks(self._tracks, duration_s) if self._tracks else None
        )

    def _deliver(self, blocks: Iterable[tuple[int, Stems]], piece: Piece) -> None:
        for start, stems in blocks:
            self._names = list(stems)
            self._peaks.add(stems)
            self._sink.add_sound(start, stems)
        tracks, spectra = piece
        if tracks is not None and len(tracks.time_s):
            self._tracks.append(tracks)
        if spectra is not None and len(spectra.time_s):
            self._sink.add_spectra(spectra)
