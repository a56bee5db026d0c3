"""The monaural methods beside RNNoise (pip install pyrnnoise), for speed and for quality.

    python scripts/benchmarks/soundscaping.py speed SCENE
    python scripts/benchmarks/soundscaping.py quality SCENE...
    python scripts/benchmarks/soundscaping.py talkers SPEECH_FOLDER NOISE_FOLDER

A scene has one channel: mix.wav, image_1.wav and noise_clip.wav. RNNoise and the Python API are
timed warm, from array to array, with fitting the clip included. The command is a whole process.
`talkers` mixes 8 s of two equally loud talkers with noise 6 dB below each, and enrols them with
other utterances. It needs two files or more a talker, named <talker>-....flac.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, groupby
from pathlib import Path

import numpy as np
import soxr
from pesq import pesq
from pyrnnoise import rnnoise
from pystoi import stoi
from separate import fastest

import casa
from casa.audio.recording import open_recording
from casa.filterbanks.protocol import RATE
from casa.metrics.sdr import si_sdr_db, si_sdr_gains_db

RNNOISE_RATE, RNNOISE_FRAME, RNNOISE_DELAY = 48000, 480, 960
RNNOISE_LEVEL = 0.05


def neural(mixture, clip):
    scale = RNNOISE_LEVEL / mixture.std()
    wide = soxr.resample(scale * mixture, RATE, RNNOISE_RATE).clip(-1, 1)
    padded = np.pad(wide, (0, RNNOISE_DELAY + -len(wide) % RNNOISE_FRAME))
    state = rnnoise.create()
    frames = [rnnoise.process_mono_frame(state, f)[0] for f in padded.reshape(-1, RNNOISE_FRAME)]
    rnnoise.destroy(state)
    output = np.concatenate(frames)[RNNOISE_DELAY:][: len(wide)] / (32767 * scale)
    return soxr.resample(output, RNNOISE_RATE, RATE)


def ours(mixture, clip, method, with_clip=True):
    sources = {"noise": clip} if with_clip else {}
    return casa.separate(mixture, rate=RATE, method=method, sources=sources).voices[0]


METHODS = {name: partial(ours, method=name) for name in ("vmp", "algonquin", "scale-sum")}


def load(scene):
    files = [casa.read_audio(scene / f"{name}.wav") for name in ("mix", "noise_clip", "image_1")]
    return [soxr.resample(samples[0], rate, RATE) for samples, rate in files]


def speed(scenes):
    print("| Method | Audio, s | RNNoise, s | Python, s (ratio) | Command, s | Times real time |")
    print("|---" * 6 + "|")
    whole, clip, _ = load(scenes[0])
    for seconds in (3, 10, 60):
        mixture = np.resize(whole, seconds * RATE)
        peer_s, _ = fastest(partial(neural, mixture, clip), 3)
        for name, method in METHODS.items():
            api_s, _ = fastest(partial(method, mixture, clip), 3)
            with tempfile.TemporaryDirectory() as scratch:
                casa.write_audio(f"{scratch}/mix.wav", mixture[None], RATE)
                command = [sys.executable, "-m", "casa", "separate", f"{scratch}/mix.wav"]
                command += ["-o", f"{scratch}/out", "--method", name]
                command += ["--source", f"noise={scenes[0] / 'noise_clip.wav'}"]
                run = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
                command_s, _ = fastest(run, 1)
            print(
                f"| {name} | {seconds} | {peer_s:.2f} | {api_s:.2f} ({api_s / peer_s:.2f}) "
                f"| {command_s:.2f} | {seconds / api_s:.0f} |",
                flush=True,
            )


def quality(scenes):
    def scores(output, clean):
        return si_sdr_db(output, clean), pesq(RATE, clean, output, "wb"), stoi(clean, output, RATE)

    methods = METHODS | {"vmp, no clip": partial(ours, method="vmp", with_clip=False)}
    methods["RNNoise"] = neural
    gains = {name: [] for name in methods}
    for scene in scenes:
        mixture, clip, clean = load(scene)
        before = scores(mixture, clean)
        for name, method in methods.items():
            gains[name].append(np.subtract(scores(method(mixture, clip), clean), before))
    print("| Gain | SI-SDR, dB | Worst scene, dB | PESQ | STOI |\n" + "|---" * 5 + "|")
    for name, rows in gains.items():
        si_sdr, quality_gain, intelligibility = np.transpose(rows)
        print(
            f"| {name} | {si_sdr.mean():.2f} | {si_sdr.min():.2f} | {quality_gain.mean():.2f} "
            f"| {intelligibility.mean():.3f} |"
        )
    for name, rows in gains.items():
        worse = np.sum(np.less(rows, 0), axis=0)
        print(f"{name}: scenes with a lower SI-SDR, PESQ, STOI: {worse} of {len(rows)}")


def talkers(folders):
    def unit(path, start_s=0, stop_s=8):
        recording = open_recording(path)
        samples = recording.read(start_s * RATE, stop_s * RATE)[0]
        return samples / samples.std()

    paths, noises = (sorted(folder.glob("*.flac")) for folder in folders)
    people = [list(own) for _, own in groupby(paths, lambda path: path.name.split("-")[0])]
    gains = {"vmp": [], "scale-sum": [], "vmp, not enrolled": []}
    for pair, noise in zip(zip(people[::2], people[1::2], strict=False), cycle(noises)):
        images = [unit(files[-1]) for files in pair]
        mixture = sum(images) + unit(noise, 3, 11) / 2
        clips = {"noise": unit(noise, 0, 3)}
        enrolled = {"one": unit(pair[0][0]), "two": unit(pair[1][0])}
        separate = partial(casa.separate, mixture, rate=RATE)
        for method in ("vmp", "scale-sum"):
            stems = separate(method=method, voices=0, sources=enrolled | clips).stems
            for name, image in zip(enrolled, images, strict=True):
                gains[method].append(si_sdr_db(stems[name], image) - si_sdr_db(mixture, image))
        voices = separate(voices=2, sources=clips).voices
        gains["vmp, not enrolled"] += si_sdr_gains_db(voices, images, mixture)
    for name, values in gains.items():
        print(f"{name}: SI-SDR gain {np.mean(values):.1f} dB, worst talker {min(values):.1f} dB")


def main():
    jobs = {"speed": speed, "quality": quality, "talkers": talkers}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folders", nargs="+", type=Path)
    args = parser.parse_args()
    jobs[args.job](args.folders)


if __name__ == "__main__":
    main()
