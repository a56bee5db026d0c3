"""What each part of `smc` is worth: the mean SI-SDR gain with that part taken out.

    python scripts/benchmarks/tracker_ablation.py SCENES [--refit SPEECH_FOLDER HEAD.sofa...]

SCENES holds folders named <kind>-<n>, with mix.wav, image_<k>.wav and truth.json. The head is given
where the scene has one. `--refit` adds a row for which the perceptrons are fitted anew without the
codebook, so that they can make up for it.
"""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

import casa
from casa.methods import smc
from casa.methods.protocol import Method
from casa.metrics.sdr import si_sdr_gains_db
from casa.tracker.configuration import TrackerParts

KINDS = ("moving2", "still3", "moving3", "noisy2", "room3")
VARIANTS = {
    "Nothing": TrackerParts(),
    "The codebook": TrackerParts(codebook=False),
    "Its transitions": TrackerParts(transitions=False),
    "The particle filter": TrackerParts(codebook=False, direction_filter=False),
    "The phase": TrackerParts(phase=False),
    "The refinement": TrackerParts(refinement=False),
    "Its perceptrons": TrackerParts(perceptrons=False),
    "Its harmonics": TrackerParts(harmonics=False),
}
TRAINER = Path(__file__).parents[1] / "models" / "build_blend.py"


def gain(scene: Path, method: Method) -> float:
    mixture, *images = (
        soundfile.read(f)[0].T for f in (scene / "mix.wav", *scene.glob("image_*.wav"))
    )
    head = json.loads((scene / "truth.json").read_text())["head"]
    voices = casa.separate(scene / "mix.wav", method=method, voices=len(images), hrtf=head).voices
    return float(np.mean(si_sdr_gains_db(voices, images, mixture)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--refit", type=Path, nargs="+")
    parser.add_argument("--kinds", nargs="+", default=KINDS)
    args = parser.parse_args()

    def row(name: str, method: Method) -> None:
        means = [
            np.mean([gain(s, method) for s in args.scenes.glob(f"{kind}-*")]) for kind in args.kinds
        ]
        print(f"| {name} | {' | '.join(f'{mean:.1f}' for mean in means)} |", flush=True)

    print(f"| Taken out | {' | '.join(args.kinds)} |\n|{'---|' * (len(args.kinds) + 1)}")
    for name, parts in VARIANTS.items():
        row(name, partial(smc.estimate, parts=parts))
    if args.refit:
        with TemporaryDirectory() as folder:
            weights = Path(folder) / "perceptrons.npz"
            command = [sys.executable, TRAINER, *args.refit, "--no-codebook", "-o", weights]
            subprocess.run(command, check=True, stdout=sys.stderr)
            method = partial(smc.estimate, parts=VARIANTS["The codebook"], weights=weights)
            row("The codebook, with refitted perceptrons", method)


if __name__ == "__main__":
    main()
