"""What each part of `smc` is worth: the mean SI-SDR gain with that part taken out.

    python scripts/benchmarks/tracker_ablation.py SCENES [--refit SPEECH_FOLDER HEAD.sofa...]

SCENES holds folders named <kind>-<n>, with mix.wav, image_<k>.wav and truth.json. The head is given
where the scene has one. `--refit` adds a row for which the perceptrons are fitted anew without the
codebook, so that they can make up for it.
"""

import argparse
import json
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import build_blend
import numpy as np
import soundfile

import casa
import hrtf
from casa.metrics.sdr import si_sdr_gains_db
from casa.tracker import block, cues, hermitian, placing, refinement, steering
from casa.tracker.directions import Course
from casa.tracker.spectra import Envelope, SpeechModel
from codebook import Codebook

KINDS = ("moving2", "still3", "moving3", "noisy2", "room3")


def as_heard(self, power, trust, particles, key):
    return Envelope(np.log(power), np.ones_like(power))


def memoryless(book):
    return np.tile(book.frequency.astype(np.float32), (len(book.frequency), 1))


def along_paths(cues, grid, paths_deg, *_):
    unknown = np.ones((len(cues.bin), len(grid.polar_deg)), np.float32)
    return [Course(path, 0 * path, unknown) for path in paths_deg]


def without_phase(function):
    return lambda *args: function(*args) * np.array([[1], [1], [0], [0]], np.float32)


def spectra_alone(self):
    """The filter's spectra go straight to the Wiener filter."""
    self.follow_spectra(0)
    for voice, envelope in enumerate(self.refinement.envelopes):
        self.refinement.variance[voice] = np.exp(envelope.mean @ self.refinement.speech.spreading)


NO_CODEBOOK = [(SpeechModel, "follow", as_heard)]
VARIANTS = {
    "Nothing": [],
    "The codebook": NO_CODEBOOK,
    "Its transitions": [(Codebook, "transition_matrix", memoryless)],
    "The particle filter": [*NO_CODEBOOK, (block, "follow_directions", along_paths)],
    "The phase": [
        (steering, "_mix", without_phase(steering._mix)),
        (cues, "diffuse_field", without_phase(hermitian.diffuse_field)),
        (placing, "with_coherence", without_phase(hermitian.with_coherence)),
    ],
    "The refinement": [
        (placing, "polish", lambda masks, field, voice, angles, probed: (angles, np.ones(2))),
        (placing.Masks, "learn", lambda self, field, width: self.update(field)),
        (refinement.Refinement, "relax", lambda self, learn: None),
        (block.Block, "finish", spectra_alone),
    ],
    "Its perceptrons": [(block.Block, "determined", np.array([True]))],
    "Its harmonics": [(refinement, "harmonic_ripple", lambda *_: 0)],
}


def patched(changes: list[tuple]) -> ExitStack:
    stack = ExitStack()
    for change in changes:
        stack.enter_context(patch.object(*change))
    return stack


def gain(scene: Path) -> float:
    mixture, *images = (
        soundfile.read(f)[0].T for f in (scene / "mix.wav", *scene.glob("image_*.wav"))
    )
    head = json.loads((scene / "truth.json").read_text())["head"]
    voices = casa.separate(scene / "mix.wav", voices=len(images), hrtf=head).voices
    return float(np.mean(si_sdr_gains_db(voices, images, mixture)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--refit", type=Path, nargs="+")
    args = parser.parse_args()

    def row(name: str, changes: list[tuple]) -> None:
        with patched(changes):
            means = [np.mean([gain(s) for s in args.scenes.glob(f"{kind}-*")]) for kind in KINDS]
        print(f"| {name} | {' | '.join(f'{mean:.1f}' for mean in means)} |", flush=True)

    print(f"| Taken out | {' | '.join(KINDS)} |\n|{'---|' * (len(KINDS) + 1)}")
    for name, changes in VARIANTS.items():
        row(name, changes)
    if args.refit:
        with patched(NO_CODEBOOK):
            fitted = build_blend.build(args.refit[0], [hrtf.load(path) for path in args.refit[1:]])
        row(
            "The codebook, with refitted perceptrons",
            [*NO_CODEBOOK, (block, "built_in", fitted.get)],
        )


if __name__ == "__main__":
    main()
