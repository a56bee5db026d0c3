"""From a scene file to scene folders."""

import logging
import math
import re
import shutil
from os import PathLike
from pathlib import Path

from casa.metrics.rttm import TURNS
from casa.progress import progress_bar
from casa.scenes.drawing import draw_scene
from casa.scenes.folder import TRUTH, rendered_files, write_scene
from casa.scenes.spec import read_spec
from casa.storage.atomic import output_folder, publish_folder, staging_folder

_SURE_FILES = ["mix.wav", "image_1.wav", TURNS, TRUTH]

_log = logging.getLogger(__name__)


def render_scenes(
    spec: str | PathLike[str],
    output: str | PathLike[str],
    *,
    seed: int | None = None,
    force: bool = False,
) -> list[Path]:
    """Render the scene that a TOML file describes, and return the folders written.

    One scene goes into `output` itself. A file with `count` describes a set, which goes into
    `output/<name>-0`, `-1` and so on. Only what an earlier rendering left there is replaced, unless
    `force` is given. `seed` replaces the file's.
    """
    described, output = read_spec(Path(spec)), Path(output)
    for venue in described.venues:
        for note in venue.notes:
            _log.info("%s: %s.", venue.path, note)
    inputs = described.files
    if described.count is None:
        names, earlier, shared, sure = [""], rendered_files(output), [], _SURE_FILES
    else:
        names = [f"{described.name}-{index}" for index in range(described.count)]
        earlier = _earlier_set(output, described.name)
        # A folder that also holds something of the user's is renewed file by file.
        shared = [name for name in names if name not in earlier and (output / name).is_dir()]
        sure = [name for name in names if name not in shared]
    for name in shared:
        ours = rendered_files(output / name)
        with staging_folder(output / name, inputs, replaces=ours, writes=_SURE_FILES, force=force):
            pass  # It refuses now what would be refused after the work.
    with (
        output_folder(output, inputs, replaces=earlier, writes=sure, force=force) as partial,
        progress_bar("Rendering", len(names)) as advance,
    ):
        peaks = []
        for index, name in enumerate(names):
            scene = draw_scene(
                described, described.seed if seed is None else seed, index, partial.parent
            )
            write_scene(partial / name, scene)
            peaks.append(scene.peak)
            del scene  # and its spools, before the next one is made
            advance(1)
        for name in shared:
            ours = rendered_files(output / name)
            publish_folder(partial / name, output / name, inputs, replaces=ours, force=force)
            shutil.rmtree(partial / name, ignore_errors=True)
    folders = [output / name for name in names]
    _warn_of_peaks(folders, peaks)
    return folders


def _warn_of_peaks(folders: list[Path], peaks: list[float]) -> None:
    if n_loud := sum(peak > 1 for peak in peaks):
        peak, folder = max(zip(peaks, folders, strict=True))
        _log.warning(
            "%s peaks %.1f dB over full scale%s. The float files hold that, but players and "
            "16-bit copies will clip. Lower every level_db by %d.",
            folder,
            20 * math.log10(peak),
            f", and {n_loud - 1} more scene(s) go over it" if n_loud > 1 else "",
            math.ceil(20 * math.log10(peak)),
        )


def _earlier_set(output: Path, name: str) -> list[str]:
    """Folders of this set that hold nothing of the user's."""
    return [
        folder.name
        for folder in output.glob(f"{name}-*")
        if re.fullmatch(r"\d+", folder.name[len(name) + 1 :])
        and (files := rendered_files(folder))
        and len(files) == len(list(folder.iterdir()))
    ]
