"""Rebuild the tracker's networks, in place. It needs the `train` extra.

    python scripts/models/build_networks.py SPEECH NOISE HEAD.sofa... --work FOLDER

Each stage learns from what the ones before it give. All keep their state in the work folder, so a
run that was stopped goes on from there. Delete a stage's files to train it afresh.
`--only plain_voice` writes a voice model without the codebook into that folder, for the ablation.
"""

import argparse
from pathlib import Path

import train_live_network
import train_localiser
import train_named_sounds
import train_perceptrons
import train_speech_filter
import train_speech_network
import train_voice_model
from evidence_corpus import corpus
from training_scenes import Studio

from casa.models.weights import save_weights
from casa.tracker import activity
from casa.tracker.evidence import (
    direction_map,
    localiser,
    named_sounds,
    speech,
    speech_filter,
    voice,
)
from casa.tracker.low_delay import network as low_delay
from casa.tracker.spectral import perceptrons

PARTS = 22  # of a hundred scenes
STAGES = ("speech", "named-sounds", "localiser", "voice", "perceptrons", "speech-filter", "live")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    Studio.add_arguments(parser)
    parser.add_argument("--work", type=Path, required=True, help="a folder for checkpoints")
    parser.add_argument("--only", nargs="+", choices=(*STAGES, "plain_voice"), default=STAGES)
    args = parser.parse_args()
    studio, work = Studio(args), args.work
    work.mkdir(parents=True, exist_ok=True)

    if "speech" in args.only:
        weights = train_speech_network.fit(studio, work / "speech.pt")
        save_weights(speech.MODEL_PATH, speech.INPUTS, weights)
    if "named-sounds" in args.only:
        library = train_named_sounds.collect(studio.sounds)
        weights = train_named_sounds.fit(library, work / "named_sounds.pt")
        save_weights(named_sounds.MODEL_PATH, named_sounds.INPUTS, weights)
    if "localiser" in args.only:
        parts = corpus(studio, speech.built_in(), work, PARTS)
        weights = train_localiser.fit(parts, work / "localiser.pt")
        save_weights(localiser.MODEL_PATH, direction_map.INPUTS, weights)
    if "voice" in args.only:
        weights = train_voice_model.fit(studio, work / "voice.pt")
        save_weights(voice.MODEL_PATH, voice.INPUTS, weights)
    if "plain_voice" in args.only:
        weights = train_voice_model.fit(studio, work / "plain_voice.pt", clusters=0)
        save_weights(work / "plain_voice.npz", voice.INPUTS, weights)
    if "perceptrons" in args.only:
        passes, weights = train_perceptrons.fit(studio, work)
        perceptrons.save_perceptrons(perceptrons.WEIGHTS_PATH, passes)
        save_weights(activity.MODEL_PATH, activity.INPUTS, weights)
    if "speech-filter" in args.only:
        weights = train_speech_filter.fit(studio, work)
        save_weights(speech_filter.MODEL_PATH, speech_filter.INPUTS, weights)
    if "live" in args.only:
        common = train_live_network.fit(studio, work / "live.pt")
        for ears, path in low_delay.MODEL_PATHS.items():
            weights = train_live_network.specialise(studio, common, ears, work / f"live_{ears}.pt")
            save_weights(path, low_delay.INPUTS, weights)


if __name__ == "__main__":
    main()
