"""Redraw the three figures of Nix, Kleinschmidt and Hohmann (2003), and time the locking on.

    python scripts/papers/bootstrap_figures.py SPEECH HEAD -o docs/images

SPEECH is a folder of utterances of at least 5 s by talkers that the codebook has not heard.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import casa
from casa.audio.recording import open_recording
from casa.bootstrap.following import follow, stacked, voice_power
from casa.bootstrap.state_space import Model
from casa.filterbanks.protocol import RATE
from casa.methods.bootstrap import ONE_VOICE_PARTICLES, SEVERAL_VOICE_PARTICLES
from casa.models import codebooks
from casa.models.codebooks.band_power import band_power
from casa.models.codebooks.corpus import find_sources
from casa.scenes.spaces import FreeField, Route
from hrtf import wrap_deg

SECONDS, TRIAL_FRAMES, HOLD_FRAMES = 4, 32, 8
TRUE = {"color": "black", "linewidth": 1, "label": "true"}


def speech_from_onset(path):
    """At unit power, from the first 10 ms that reach a tenth of it."""
    recording = open_recording(path)
    samples = recording.read(0, recording.n_samples // 160 * 160)[0]
    onset = 160 * np.argmax((samples.reshape(-1, 160) ** 2).mean(1) > 0.1)
    samples = samples[onset : onset + SECONDS * RATE]
    return samples / samples.std()


def track(model, space, talkers, routes, n_frames, seed=0):
    """The filter's reports, and each talker's true band powers on the scale of the codebook."""
    mix = open_recording(sum(map(space.render, talkers, routes)), RATE)
    voices, analysis = len(talkers), model.book.analysis
    count = ONE_VOICE_PARTICLES if voices == 1 else SEVERAL_VOICE_PARTICLES
    unit = voice_power(mix, model, voices)
    reports = follow(mix, model, n_voices=voices, n_particles=count, unit=unit, seed=seed)
    dry = [open_recording(talker, RATE) for talker in talkers]
    truth = [band_power(s, analysis, 0, n_frames)[0] / voice_power(s, model, 1) for s in dry]
    return stacked(next(reports) for _ in range(n_frames)), np.stack(truth)


def save(figure, path):
    figure.axes[0].legend(frameon=False)
    figure.savefig(path, dpi=80)


def one_voice(model, space, talker, folder):
    analysis = model.book.analysis
    time_s = np.arange(SECONDS * RATE // analysis.hop) * analysis.hop / RATE
    route = Route((0, SECONDS), (0, 20 * SECONDS), (0, 0))
    report, truth = track(model, space, [talker], [route], len(time_s))
    levels_db = 10 * np.log10([report.power[0] + 1e-5, analysis.frame_power(truth[0]) + 1e-5])
    for name, unit, (found, true) in (
        ("azimuth", "degrees", (report.angles_deg[0, :, 0], route.at(time_s)[0])),
        ("level", "dB", levels_db),
    ):
        figure = Figure((8, 2.8), layout="constrained")
        axes = figure.subplots(subplot_kw={"xlabel": "time (s)", "ylabel": f"{name} ({unit})"})
        axes.plot(time_s, true, **TRUE)
        axes.plot(time_s, found, label="expected")
        save(figure, folder / f"bootstrap_{name}.png")
        print(f"One moving voice: mean {name} error {np.abs(found - true).mean():.1f} {unit}")


def two_voices(model, space, talkers, folder):
    analysis, azimuths = model.book.analysis, np.array([-40, 30])
    report, truth = track(model, space, talkers, list(map(Route.still, azimuths)), 80)
    order = np.argsort(np.median(report.angles_deg[..., 0], axis=1))
    mean_db, std_db, true_db = report.mean_db[order], report.std_db[order], analysis.to_db(truth)
    figure = Figure((8, 5), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey=True, subplot_kw={"xscale": "log"})
    for (row, voice), axes in np.ndenumerate(grid):
        frame, hz = 11 + row, analysis.centres_hz
        axes.plot(hz, true_db[1 - voice, frame], color="silver", linewidth=1, label="other voice")
        axes.plot(hz, true_db[voice, frame], **TRUE)
        axes.errorbar(hz, mean_db[voice, frame], std_db[voice, frame], label="expected")
        axes.set_title(f"voice at {azimuths[voice]} degrees, frame {frame + 1}", fontsize="medium")
    figure.supxlabel("frequency (Hz)", fontsize="medium")
    figure.supylabel("level (dB)", fontsize="medium")
    save(figure, folder / "bootstrap_spectra.png")
    louder = analysis.frame_power(truth).argmax(axis=0) == np.arange(2)[:, None]
    for name, chosen in (("louder", louder), ("quieter", ~louder)):
        error, stated = (np.sqrt(np.mean(v[chosen] ** 2)) for v in (mean_db - true_db, std_db))
        print(
            f"The {name} voice's spectrum: error {error:.1f} dB, stated deviation {stated:.1f} dB"
        )


def lock_on(model, space, talkers, n_voices, n_trials):
    """Still voices, 30 degrees apart or more, that all speak from the first frame."""
    random, errors = np.random.default_rng(0), []
    for trial in range(n_trials):
        azimuths = np.zeros(2)
        while len(azimuths) != n_voices or np.any(np.diff(azimuths) < 30) or not azimuths.any():
            azimuths = np.sort(random.uniform(-70, 70, n_voices))
        chosen = [talkers[index] for index in random.choice(len(talkers), n_voices, replace=False)]
        routes = list(map(Route.still, azimuths))
        report, _ = track(model, space, chosen, routes, TRIAL_FRAMES, trial)
        found = np.sort(report.angles_deg[..., 0], axis=0)
        errors.append(np.abs(wrap_deg(found - azimuths[:, None])).max(axis=0))
    held = np.lib.stride_tricks.sliding_window_view(errors, HOLD_FRAMES, axis=1).max(axis=-1)
    # A frame is complete one hop after its centre.
    frame_ms = 1000 * model.book.analysis.hop / RATE
    for limit in (10, 5):
        locked = held <= limit
        time_ms = np.where(locked.any(axis=1), (locked.argmax(axis=1) + 1) * frame_ms, np.inf)
        print(
            f"{n_voices} voice(s) within {limit} degrees for {HOLD_FRAMES} frames: median after "
            f"{np.median(time_ms):g} ms; of {n_trials} trials, {np.sum(time_ms <= 50)} by 50 ms "
            f"and {np.sum(time_ms <= 300)} by 300 ms"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    parser.add_argument("head", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    head = casa.load_head(args.head)
    model, space = Model.of(codebooks.load(), head), FreeField(head)
    talkers = [speech_from_onset(path) for path in find_sources(args.speech)]
    one_voice(model, space, talkers[0], args.output)
    two_voices(model, space, [talkers[0], talkers[-1]], args.output)
    lock_on(model, space, talkers, n_voices=1, n_trials=48)
    lock_on(model, space, talkers, n_voices=2, n_trials=12)


if __name__ == "__main__":
    main()
