"""Rebuild the built-in speech models of the monaural methods.

    python scripts/models/build_speech_models.py SPEECH_FOLDER [-o FILE]

The folder holds one file a talker. The shipped file comes from the 303 LibriSpeech talkers named
in CREDITS.md, with the defaults below.
"""

import argparse
from pathlib import Path

import numpy as np
import soundfile

from casa.audio.recording import open_recording
from casa.sources import frames
from casa.sources.files import BUILT_IN_SPEECH, save_source
from casa.sources.fitting import TALKER_COMPONENTS
from casa.sources.model import NODES, SourceModel
from vmp_backend.adaptive.learning import fit_speech
from vmp_backend.published.training import train_mixture


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=BUILT_IN_SPEECH)
    parser.add_argument("--seconds", type=int, default=90, help="the most to take from a talker")
    parser.add_argument("--envelopes", type=int, default=896)
    parser.add_argument("--pitches", type=int, default=256)
    parser.add_argument(
        "--frames", type=int, default=300, help="2 ms frames a talker, for the paper's mixtures"
    )
    args = parser.parse_args()
    paths = sorted(path for path in args.speech.iterdir() if path.suffix != ".md")
    talkers, warped = [], []
    for path in paths:
        with soundfile.SoundFile(path) as file:
            audio = file.read(args.seconds * file.samplerate, "float32")
            talker = open_recording(audio.T, file.samplerate)
        samples = talker.read(0, talker.n_samples)
        talkers.append(frames.sounding(frames.band_power(samples, talker.bandwidth_hz)))
        power = frames.sounding(frames.frame_power(frames.WARPED, samples))
        warped.append(power[:: len(power) // args.frames + 1].copy())
    spectral = fit_speech(talkers, args.envelopes, args.pitches)
    power = np.concatenate(warped)
    mixtures = {name: train_mixture(power, node, TALKER_COMPONENTS) for name, node in NODES.items()}
    save_source(args.output, SourceModel(spectral, mixtures), paths)
    print(f"Wrote {args.output} from {sum(map(len, talkers)):,} frames of {len(paths)} talkers.")


if __name__ == "__main__":
    main()
