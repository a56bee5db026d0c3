"""Source models on disk. docs/soundscaping.md describes the format."""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import h5py
import numpy as np

from casa.sources.frames import WARPED
from casa.sources.model import NODES, SourceModel, VoiceSample
from casa.storage.hdf5 import Format, create_model, open_model, put_array
from casa.tracker.evidence.direction_map import FRAMES_A_STEP
from casa.tracker.evidence.speech import FRAMES
from vmp_backend.adaptive import bands
from vmp_backend.adaptive.chain import Chain, Transitions
from vmp_backend.adaptive.spectral_model import SpectralModel
from vmp_backend.arrays import Floats, require
from vmp_backend.published.mixture import GaussianMixture

FORMAT = Format("source model", version=2, max_bytes=32 << 20)
BUILT_IN_SPEECH = Path(__file__).with_name("speech.h5")
MAX_COMPONENTS = 2048
MAX_MIXTURE_COMPONENTS = 128

_SCALE_TOLERANCE = 1000
_MIXTURE_FIELDS = ("mean", "precision", "concentration")


@cache
def built_in_speech() -> SourceModel:
    """Speech in general."""
    return load_source(BUILT_IN_SPEECH)


def save_source(
    path: str | os.PathLike[str],
    model: SourceModel,
    inputs: Iterable[object] = (),
    *,
    force: bool = False,
) -> None:
    """Write a model whole, over none of `inputs`, and over a foreign file only with `force`."""
    with create_model(path, FORMAT, inputs, command="casa.save_source", force=force) as file:
        write_source(file, model)


def write_source(file: h5py.File, model: SourceModel) -> None:
    """Fill a file that `create_model` opened."""
    arrays = {"colour": model.spectral.colour}
    for name, chain in (("envelope", model.spectral.envelope), ("pitch", model.spectral.pitch)):
        if chain:
            arrays[f"{name}/spectra"] = chain.spectra
            arrays[f"{name}/counts"] = chain.transitions.counts
            arrays[f"{name}/preference"] = chain.preference
    for name, mixture in model.mixtures.items():
        arrays |= {f"{name}/{field}": getattr(mixture, field) for field in _MIXTURE_FIELDS}
    if model.voice:
        arrays |= {f"voice/{name}": values for name, values in model.voice._asdict().items()}
    for name, values in arrays.items():
        put_array(file, name, values, compress=True)


def load_source(path: str | os.PathLike[str]) -> SourceModel:
    """Read a model, refusing a damaged, foreign or newer file."""
    with open_model(path, FORMAT) as file:
        pitch = _chain(file["pitch"]) if "pitch" in file else None
        spectral = SpectralModel(_chain(file["envelope"]), _array(file, "colour"), pitch)
        _check_scale(spectral)
        mixtures = {name: _mixture(file[name]) for name in NODES if name in file}
        return SourceModel(spectral, mixtures, _voice(file["voice"]) if "voice" in file else None)


def _check_scale(model: SpectralModel) -> None:
    powers = [bands.mean_power(model.envelope.weights @ model.spectra)]
    powers += model.pitch.spectra.mean(axis=1).tolist() if model.pitch else []
    if not 1 / _SCALE_TOLERANCE < min(powers) <= max(powers) < _SCALE_TOLERANCE:
        raise ValueError("its spectra are not those of a sound at unit power")


def _array(group: h5py.Group, name: str) -> Floats:
    return np.asarray(group[name], np.float32)


def _voice(group: h5py.Group) -> VoiceSample:
    frames, clarity = (_array(group, name) for name in VoiceSample._fields)
    require(
        "Its voice",
        frames,
        (max(len(frames), 1), FRAMES_A_STEP, len(FRAMES.frequencies_hz)),
        above=0,
    )
    require("Its voice's clarity", clarity, frames.shape[:2], above=-1e-9)
    return VoiceSample(frames, clarity)


def _chain(group: h5py.Group) -> Chain:
    if len(group["counts"]) > MAX_COMPONENTS:
        raise ValueError(f"{group.name} has more than {MAX_COMPONENTS} components")
    transitions = Transitions(_array(group, "counts"))
    return Chain(_array(group, "spectra"), transitions, _array(group, "preference"))


def _mixture(group: h5py.Group) -> GaussianMixture:
    mixture = GaussianMixture(*(_array(group, field) for field in _MIXTURE_FIELDS))
    n_components, n_bins = mixture.mean.shape
    if n_components > MAX_MIXTURE_COMPONENTS or n_bins != len(WARPED.frequencies_hz):
        raise ValueError(f"{group.name} has {n_components} components of {n_bins} bins")
    return mixture
