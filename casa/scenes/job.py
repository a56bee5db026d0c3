"""From a scene file to scene folders."""

import logging
import re
from os import PathLike
from pathlib import Path

from casa.progress import progress_bar
from casa.scenes.drawing import draw_scene
from casa.scenes.folder import rendered_files, write_scene
from casa.scenes.spec import read_spec
from casa.storage.atomic import output_folder

_log = logging.getLogger(__name__)


def render_scenes(
    spec: str | PathLike[str], output: str | PathLike[str], *, seed: int | None = None
) -> list[Path]:
    """Render the scene that a TOML file describes, and return the folders written.

    One scene goes into `output` itself. A file with `count` describes a set, which goes into
    `output/<name>-0`, `-1` and so on. Only what an earlier rendering left there is replaced.
    `seed` replaces the file's.
    """
    described, output = read_spec(Path(spec)), Path(output)
    for setting in described.settings:
        for note in setting.notes:
            _log.info("%s: %s.", setting.path, note)
    if described.count is None:
        names, earlier = [""], rendered_files(output)
    else:
        names = [f"{described.name}-{index}" for index in range(described.count)]
        earlier = _earlier_set(output, described.name)
    with (
        output_folder(output, described.files, replaces=earlier) as partial,
        progress_bar("Rendering", len(names)) as advance,
    ):
        for index, name in enumerate(names):
            scene = draw_scene(described, described.seed if seed is None else seed, index)
            write_scene(partial / name, scene)
            advance(1)
    return [output / name for name in names]


def _earlier_set(output: Path, name: str) -> list[str]:
    """Folders of this set that hold nothing of the user's."""
    return [
        folder.name
        for folder in output.glob(f"{name}-*")
        if re.fullmatch(r"\d+", folder.name[len(name) + 1 :])
        and (files := rendered_files(folder))
        and len(files) == len(list(folder.iterdir()))
    ]
