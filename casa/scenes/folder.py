"""The files of a scene."""

import json
import re
import shutil
import zlib
from pathlib import Path
from typing import Any

from casa.audio.samples import spans
from casa.audio.writing import open_wav
from casa.filterbanks.protocol import RATE
from casa.metrics.rttm import TURNS, write_rttm
from casa.scenes.mixing import Scene
from casa.storage.overwriting import Mark, inventory, unchanged

FORMAT_VERSION = 1
TRUTH = "truth.json"
_GENERATOR = "casa scene"
_FIRST_RELEASE_FILE = re.compile(r"(mix|noise_clip|(image|clip)_\d+)\.wav|truth\.json")


def write_scene(folder: Path, scene: Scene) -> None:
    """Write the sounds, the turns, a copy of any head and truth.json into an empty folder."""
    for name, sound in scene.sounds.items():
        shape = sound.n_channels, sound.n_samples
        with open_wav(folder / f"{name}.wav", RATE, *shape, mark=Mark(_GENERATOR)) as writer:
            for start, stop in spans(0, sound.n_samples):
                writer.write(start, sound.read(start, stop))
    turns = {f"talker_{number}": own for number, own in enumerate(scene.turns, 1)}
    write_rttm(folder / TURNS, "mix", turns)
    truth = {"generator": _GENERATOR, "format_version": FORMAT_VERSION, **scene.truth}
    if scene.head_file is not None:
        truth["head"] = name = f"scene_head{scene.head_file.suffix.lower()}"
        shutil.copyfile(scene.head_file, folder / name)
    truth["files"] = inventory(folder)
    (folder / TRUTH).write_text(json.dumps(truth | {"checksum": _checksum(truth)}) + "\n")


def rendered_files(folder: Path) -> list[str]:
    """Patterns for what `write_scene` left here, and nobody changed."""
    try:
        truth = json.loads((folder / TRUTH).read_bytes())
        if truth["generator"] != _GENERATOR:
            return []
        if "files" not in truth:  # The first release kept no inventory.
            return [f.name for f in folder.iterdir() if _FIRST_RELEASE_FILE.fullmatch(f.name)]
        intact = truth.pop("checksum") == _checksum(truth)
        return [TRUTH] * intact + unchanged(folder, truth["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _checksum(truth: dict[str, Any]) -> str:
    return f"{zlib.crc32(json.dumps(truth).encode()):08x}"
