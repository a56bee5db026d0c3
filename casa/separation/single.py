"""Separating one recording."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from casa.audio.reading import AudioLike
from casa.audio.recording import Recording, open_recording
from casa.estimate.timeline import join_spectra
from casa.methods.protocol import Method, Settings
from casa.methods.registry import MethodEntry
from casa.separation.options import (
    FilePath,
    Options,
    Plan,
    SourceLike,
    choose_method,
    make_plan,
    make_settings,
)
from casa.separation.pipeline import run_method
from casa.separation.result import Layout, Separation, StoredStems, laid_out
from casa.separation.sinks import FolderSink, MemorySink
from casa.separation.tracks_file import write_tracks
from casa.storage.atomic import output_folder
from casa.synthesis.names import REMIX

if TYPE_CHECKING:
    from hrtf import Head

_log = logging.getLogger(__name__)


def separate(
    recording: AudioLike,
    output: FilePath | None = None,
    *,
    rate: int | None = None,
    voices: int | None = None,
    hrtf: "FilePath | Head | None" = None,
    codebook: FilePath | None = None,
    method: str | Method | MethodEntry | None = None,
    sources: Mapping[str, SourceLike] | None = None,
    gains: Mapping[str, float] | None = None,
    particles: int | None = None,
    seed: int = 0,
    channels: Sequence[int] | None = None,
    right: AudioLike | None = None,
    report: bool = True,
) -> Separation:
    """Split a recording into its talkers, any named sources, and the background.

    Parameters
    ----------
    recording
        An audio file, or samples at `rate` with time along their longer axis.
    output
        Results go to `output/<the recording's name>/`, and memory does not grow with length.
        Without it nothing is written, and the stems are held in memory.
    voices
        The number of talkers, up to 4. Found from the recording if not given.
    hrtf
        The head that the recording was made with: a SOFA file or an `hrtf.Head`.
    codebook
        A speech codebook to use in place of the built-in one.
    method
        A name or a function. The default is "smc" for two channels and "vmp" for one.
    sources
        For each named sound, a clip of it alone or a saved model: a path, an array at the
        recording's rate, or (array, rate).
    gains
        dB for each stem to change in the remix; -inf mutes.
    particles
        How many a particle filter uses.
    channels
        The one or two channels to use, counted from 1, left ear first.
    right
        The right ear, if `recording` is the left ear alone.
    report
        Whether `output` gets report.html and the plot of the tracks.
    """
    options = Options(
        rate=rate,
        voices=voices,
        hrtf=hrtf,
        codebook=codebook,
        method=method,
        sources=sources or {},
        gains=gains or {},
        particles=particles,
        seed=seed,
        channels=channels,
        right=right,
        report=report,
    )
    plan = make_plan(options)
    if output is None:
        return _separate_in_memory(recording, plan)

    from casa.separation.folders import result_folders

    return separate_into(result_folders([recording], Path(output))[0], recording, plan)


def separate_into(
    folder: Path, source: AudioLike, plan: Plan, other_inputs: Iterable[object] = ()
) -> Separation:
    """Write one recording's result folder, whole or not at all."""
    from casa.report.page import write_report
    from casa.separation.estimate_file import Record, open_estimate, origin_of
    from casa.separation.folders import earlier_files

    options = plan.options
    inputs = [source, *options.inputs, *other_inputs]
    with output_folder(folder, inputs, replaces=earlier_files(folder)) as partial:
        recording, method, settings = _prepare(source, plan, scratch=partial)
        audio = recording.audio
        with ExitStack() as files:
            estimate = files.enter_context(open_estimate(partial))
            sink = FolderSink(audio, partial, files, estimate.add_spectra)
            names, tracks = run_method(method.load(), recording, settings, options.gains, sink)
            estimate.describe(Record(names, origin_of(source)), method.name, audio.rate, options)
        if tracks is not None:
            write_tracks(partial, tracks)
        if options.report:
            write_report(
                partial,
                names,
                title=Path(source).name if isinstance(source, str | PathLike) else folder.name,
                method=method.name,
                tracks=tracks,
                gains_db=options.gains,
                notes=plan.notes,
            )
    stems = StoredStems(folder, names, _layout(source))
    remix = StoredStems(folder, [REMIX] if options.gains else [], _layout(source))
    return Separation(method.name, audio.rate, stems, tracks, None, folder, remix)


def _separate_in_memory(source: AudioLike, plan: Plan) -> Separation:
    recording, method, settings = _prepare(source, plan, scratch=None)
    sink = MemorySink(recording.audio)
    names, tracks = run_method(method.load(), recording, settings, plan.options.gains, sink)
    sound = {name: laid_out(samples, _layout(source)) for name, samples in sink.sound.items()}
    stems = {name: sound.pop(name) for name in names}
    spectra = join_spectra(sink.spectra) if sink.spectra else None
    return Separation(method.name, recording.audio.rate, stems, tracks, spectra, None, sound)


def _prepare(
    source: AudioLike, plan: Plan, scratch: Path | None
) -> tuple[Recording, MethodEntry, Settings]:
    options = plan.options
    recording = open_recording(
        source,
        options.rate,
        channels=options.channels,
        right=options.right,
        trim=True,
        scratch=scratch,
    )
    if recording.clipped:
        _log.warning(
            "%s is clipped. The stems have restored peaks, and the background the difference.",
            recording.audio.label,
        )
    return recording, choose_method(recording, options), make_settings(plan, recording.audio.rate)


def _layout(source: AudioLike) -> Layout:
    return None if isinstance(source, str | PathLike) else np.shape(source)
