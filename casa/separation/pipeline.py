"""Running a method, while a second thread turns its estimates into sound."""

import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from threadpoolctl import threadpool_limits

from casa.audio.recording import Recording
from casa.errors import CasaError
from casa.estimate.timeline import Piece, Timeline, join_tracks
from casa.estimate.types import SourceEstimate, Spectra, Tracks
from casa.methods.protocol import Method, Settings
from casa.progress import announce_compiling, progress_bar
from casa.synthesis.gains import Mixer
from casa.synthesis.names import REMIX
from casa.synthesis.stems import StemRenderer, Stems

_log = logging.getLogger(__name__)


class Sink(Protocol):
    """Where the bulky results go, piece by piece and in order."""

    def add_sound(self, start: int, stems: Stems) -> None:
        """A block at the input's rate. Earlier blocks may have lacked some of its names."""

    def add_spectra(self, spectra: Spectra) -> None: ...


def run_method(
    method: Method,
    recording: Recording,
    settings: Settings,
    gains_db: Mapping[str, float],
    sink: Sink,
) -> tuple[list[str], Tracks | None]:
    """Send stems, the remix if there are gains, and spectra to `sink`; return names and tracks."""
    announce_compiling()
    stage = _RemixStage(recording, gains_db, sink)
    with (
        threadpool_limits(1, "blas"),  # BLAS rounds differently on each number of threads.
        progress_bar(Path(recording.audio.label).name, recording.n_samples) as advance,
        ThreadPoolExecutor(1, "casa-remix") as worker,
    ):
        pending: Future[None] | None = None
        covered = 0
        for estimate in method(recording, settings):
            if not isinstance(estimate, SourceEstimate):
                raise CasaError(f"The method gave a {type(estimate).__name__}, no SourceEstimate.")
            if pending is not None:
                pending.result()
            pending = worker.submit(stage.add, estimate)
            advance(estimate.stop - covered)
            covered = estimate.stop
            del estimate  # Or it would stay in memory while the next one is made.
        if pending is not None:
            pending.result()
        return stage.finish()


class _RemixStage:
    def __init__(self, recording: Recording, gains_db: Mapping[str, float], sink: Sink) -> None:
        self._audio, self._gains_db, self._sink = recording.audio, gains_db, sink
        self._renderer, self._timeline = StemRenderer(recording), Timeline(recording)
        self._mixer = Mixer(gains_db)
        self._names: list[str] = []
        self._tracks: list[Tracks] = []

    def add(self, estimate: SourceEstimate) -> None:
        self._deliver(self._renderer.add(estimate), self._timeline.add(estimate))

    def finish(self) -> tuple[list[str], Tracks | None]:
        self._deliver(self._renderer.finish(), self._timeline.finish())
        label = self._audio.label
        self._mixer.warn_of_clipping(label)
        for name in self._gains_db:
            if name not in self._names:
                _log.warning("%s turned out to have no %s, so that gain does nothing.", label, name)
        duration_s = self._audio.samples.n_samples / self._audio.rate
        return self._names, join_tracks(self._tracks, duration_s) if self._tracks else None

    def _deliver(self, blocks: Iterable[tuple[int, Stems]], piece: Piece) -> None:
        for start, stems in blocks:
            self._names = list(stems)
            if self._gains_db:
                stems[REMIX] = self._mixer.mix(stems)
            self._sink.add_sound(start, stems)
        tracks, spectra = piece
        if tracks is not None and len(tracks.time_s):
            self._tracks.append(tracks)
        if spectra is not None and len(spectra.time_s):
            self._sink.add_spectra(spectra)
