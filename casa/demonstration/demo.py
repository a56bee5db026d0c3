"""Render two moving talkers, separate them, and measure how well that went."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import hrtf
from casa.audio.reading import read_audio
from casa.demonstration.clips import SPEECH_FILES
from casa.metrics.sdr import si_sdr_gains_db
from casa.scenes.folder import rendered_files, write_scene
from casa.scenes.mixing import Scene, Source, mix_scene
from casa.scenes.spaces import FreeField, Route
from casa.separation.result import Separation
from casa.separation.single import separate
from casa.storage.atomic import output_folder

ROUTES = (
    Route(time_s=[0, 7], azimuth_deg=[70, 15], elevation_deg=[0, 0]),
    Route(time_s=[0, 7], azimuth_deg=[-15, -65], elevation_deg=[10, 10]),
)


@dataclass(frozen=True, slots=True, eq=False)
class Demo:
    """The scene's folder, its separation, and each talker's gain in SI-SDR over the mixture."""

    scene: Path
    separation: Separation
    gains_db: tuple[float, ...]


def demo_scene() -> Scene:
    """Two talkers who walk past the built-in head, in free field."""
    sounds = [read_audio(path)[0][0] for path in SPEECH_FILES]
    talkers = [Source(sound, -30, route) for sound, route in zip(sounds, ROUTES, strict=True)]
    return mix_scene(FreeField(hrtf.builtin()), talkers, len(sounds[0]), sensor_noise_db=-75)


def demo(output: str | PathLike[str] = "casa-demo") -> Demo:
    """Write a scene to `output/scene` and its separation to `output/mix`."""
    scene, folder = demo_scene(), Path(output) / "scene"
    with output_folder(folder, replaces=rendered_files(folder)) as partial:
        write_scene(partial, scene)
    separation = separate(folder / "mix.wav", output, voices=len(ROUTES), hrtf=hrtf.builtin())
    gains_db = si_sdr_gains_db(separation.voices, scene.images, scene.mix)
    return Demo(folder, separation, tuple(map(float, gains_db)))
