"""Redraw figures 9 and 10 of van Erp et al. (2021): one and two noise components.

    python scripts/papers/soundscaping_figures.py SPEECH_FILE NOISE_FILE [-o docs/images]

As in the paper, the noise model comes from the first 3 s and the next 10 s are mixed with speech,
the levels are known, the filter is causal, and the reference is the speech at unit gain.
The weight of speech is searched from 0.5 up: PESQ gives high scores at random to mere noise.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pesq import pesq
from pystoi import stoi

from casa.audio.recording import open_recording
from casa.filterbanks.protocol import RATE
from casa.metrics.sdr import snr_db
from casa.sources.files import built_in_speech
from casa.sources.fitting import fit_mixture
from casa.sources.frames import WARPED, frame_power
from casa.sources.model import NODES
from vmp_backend.published.averaging import average_models

INPUT_SNRS_DB = (-10, -5, 0, 5, 10)
FIGURES = {9: 1, 10: 2}
METRICS = {
    "Output SNR, dB": snr_db,
    "PESQ": lambda output, clean: pesq(RATE, clean, output, "wb"),
    "STOI": lambda output, clean: stoi(clean, output, RATE),
}
STYLES = {
    "baseline": "k:",
    "oracle Wiener": "k-",
    "algonquin, best weights": "C0o-",
    "algonquin, weights 1 and 0": "C0--",
    "scale-sum, best weights": "C1s-",
    "scale-sum, weights 1 and 0": "C1--",
}


def excerpt(path, start_s, stop_s):
    recording = open_recording(path)
    if recording.n_samples < stop_s * RATE:
        raise SystemExit(f"{path} is shorter than {stop_s} s.")
    samples = recording.read(start_s * RATE, stop_s * RATE)[:1]
    return samples / samples.std()


def filtered(samples, gain=1.0):
    shape = WARPED.count_frames(samples.shape[1]), len(WARPED.frequencies_hz)
    return WARPED.apply_causally(samples, np.broadcast_to(gain, shape))[0]


def scores(output, clean):
    return [metric(output, clean) for metric in METRICS.values()]


def measure(speech, noise, clip, snr, n_weights):
    """{(figure, curve): one score a metric} at one input SNR."""
    level = 10 ** (-snr / 10)
    mixture, clean = speech + noise * level**0.5, filtered(speech)
    wanted, unwanted = frame_power(WARPED, speech), level * frame_power(WARPED, noise)
    unprocessed = filtered(mixture)
    bounds = {
        "baseline": scores(unprocessed, clean),
        "oracle Wiener": scores(filtered(mixture, wanted / (wanted + unwanted)), clean),
    }
    found = {(figure, curve): row for figure in FIGURES for curve, row in bounds.items()}
    for figure, n_components in FIGURES.items():
        for name, node in NODES.items():
            noise_model = fit_mixture([clip], node, n_components).scaled(level)
            sources = [built_in_speech().mixtures[name], noise_model]
            shares = average_models(frame_power(WARPED, mixture), sources, node).shares
            voice = filtered(mixture, shares[0])
            weights = np.linspace(0.5, 1, n_weights)
            rows = [scores(w * voice + (1 - w) * (unprocessed - voice), clean) for w in weights]
            found[figure, f"{name}, best weights"] = np.max(rows, axis=0)
            found[figure, f"{name}, weights 1 and 0"] = rows[-1]
    return found


def draw(number, results, path):
    figure = Figure(figsize=(9, 3.5), layout="constrained")
    figure.suptitle(f"Figure {number}: noise components = {FIGURES[number]}")
    for column, (axes, metric) in enumerate(zip(figure.subplots(1, 3), METRICS, strict=True)):
        for curve, style in STYLES.items():
            values = [result[number, curve][column] for result in results]
            axes.plot(INPUT_SNRS_DB, values, style, label=curve, markersize=4)
        axes.set(xlabel="Input SNR, dB", ylabel=metric)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("noise", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/images"))
    parser.add_argument("--weights", type=int, default=6, help="how many to try")
    args = parser.parse_args()
    sounds = excerpt(args.speech, 0, 10), excerpt(args.noise, 3, 13), excerpt(args.noise, 0, 3)
    results = [measure(*sounds, snr, args.weights) for snr in INPUT_SNRS_DB]
    args.output.mkdir(parents=True, exist_ok=True)
    for number in FIGURES:
        draw(number, results, args.output / f"soundscaping_figure_{number}.png")
    print(f"{' / '.join(METRICS)} at an input SNR of {INPUT_SNRS_DB} dB")
    for number, curve in sorted(results[0]):
        cells = ("{:5.1f}/{:.2f}/{:.2f}".format(*result[number, curve]) for result in results)
        print(f"{number:>2} {curve:<27}", *cells)


if __name__ == "__main__":
    main()
