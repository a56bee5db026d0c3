"""The files of a scene."""

import json
import re
from pathlib import Path

from casa.audio.writing import write_audio
from casa.filterbanks.protocol import RATE
from casa.scenes.mixing import Scene

FORMAT_VERSION = 1
_GENERATOR = "casa scene"
_FILE_NAME = re.compile(r"(mix|noise_clip|(image|clip)_\d+)\.wav|truth\.json")


def write_scene(folder: Path, scene: Scene) -> None:
    """Write mix.wav, image_<k>.wav, truth.json and any clips."""
    audio = {"mix": scene.mix, "noise_clip": scene.noise_clip}
    for number, (image, clip) in enumerate(zip(scene.images, scene.clips, strict=True), 1):
        audio |= {f"image_{number}": image, f"clip_{number}": clip}
    for name, samples in audio.items():
        if samples is not None:
            write_audio(folder / f"{name}.wav", samples, RATE)
    truth = {"generator": _GENERATOR, "format_version": FORMAT_VERSION, **scene.truth}
    (folder / "truth.json").write_text(json.dumps(truth) + "\n")


def rendered_files(folder: Path) -> list[str]:
    """The files that `write_scene` left here: none if the scene is somebody's own recording."""
    try:
        ours = json.loads((folder / "truth.json").read_bytes())["generator"] == _GENERATOR
    except (OSError, ValueError, LookupError, TypeError):
        return []
    return [file.name for file in folder.iterdir() if ours and _FILE_NAME.fullmatch(file.name)]
