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
from casa.separation.folders import earlier_files, is_free_for
from casa.separation.options import Options, make_plan
from casa.separation.result import Separation
from casa.separation.single import separate_into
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


def demo(output: str | PathLike[str] = "casa-demo", *, force: bool = False) -> Demo:
    """Write a scene to `output/scene` and its separation to `output/mix`.

    It takes `force` to replace files there that an earlier demo did not write.
    """
    scene, folder = demo_scene(), Path(output) / "scene"
    mix, result = folder / "mix.wav", Path(output) / "mix"
    options = Options(voices=len(ROUTES), hrtf=hrtf.builtin(), force=force)
    # Asked before the scene is written again, since another version's demo had another scene.
    rerun = mix.exists() and is_free_for(mix, options, result)
    with output_folder(folder, replaces=rendered_files(folder), force=force) as partial:
        write_scene(partial, scene)
    if rerun and not is_free_for(mix, options, result):
        with output_folder(result, replaces=earlier_files(result)):
            pass  # Nothing takes the place of the earlier scene's stems.
    separation = separate_into(result, mix, make_plan(options))
    gains_db = si_sdr_gains_db(separation.voices, scene.images, scene.mix)
    return Demo(folder, separation, tuple(map(float, gains_db)))
