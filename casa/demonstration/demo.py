"""Render a conversation, separate it with no options, and measure how well that went."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from casa.metrics.sdr import si_sdr_gains_db
from casa.scenes.drawing import draw_scene
from casa.scenes.folder import rendered_files, write_scene
from casa.scenes.mixing import Scene
from casa.scenes.spec import read_spec
from casa.separation.folders import earlier_files, is_free_for
from casa.separation.options import Options, make_plan
from casa.separation.result import Separation
from casa.separation.single import separate_into
from casa.storage.atomic import output_folder

SCENE_FILE = Path(__file__).with_name("conversation.toml")


@dataclass(frozen=True, slots=True, eq=False)
class Demo:
    """The scene's folder, its separation, and each talker's gain in SI-SDR over the mixture."""

    scene: Path
    separation: Separation
    gains_db: tuple[float, ...]


def demo_scene() -> Scene:
    """Two talkers in a noisy room, and a listener who turns toward them."""
    spec = read_spec(SCENE_FILE)
    return draw_scene(spec, spec.seed, 0)


def demo(output: str | PathLike[str] = "casa-demo", *, force: bool = False) -> Demo:
    """Write a scene to `output/scene` and its separation to `output/mix`.

    It takes `force` to replace files there that an earlier demo did not write.
    """
    scene, folder = demo_scene(), Path(output) / "scene"
    mix, result = folder / "mix.wav", Path(output) / "mix"
    options = Options(force=force)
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
