import json
import tracemalloc

import numpy as np
import pytest

from casa.audio.reading import read_audio
from casa.audio.samples import ArraySamples
from casa.compare.comparison import compare_methods
from casa.metrics.rttm import read_rttm
from casa.scenes.conversation import Habits, Participant, Script, converse
from casa.scenes.sounds import Edited, Excerpt, Looped
from casa.scenes.toml_table import Number

RATE = 16000
TALKER = '[[talker]]\nspeech = "speech"\n'


def syllables(seed):
    """Three a second."""
    time_s = np.arange(2 * RATE) / RATE
    sound = np.random.default_rng(seed).normal(size=len(time_s)) * (time_s * 3 % 1 < 0.75)
    return ArraySamples(sound[None])


def talk(habits, stays_s=([(0, 1200)],) * 3, talkativeness=(1,) * 8, seed=0):
    """Each person's (start, stop) times, and the turns."""
    rng = np.random.default_rng(seed)
    people = [
        Participant(Script(syllables(k), rng), stays, talkativeness[k])
        for k, stays in enumerate(stays_s)
    ]
    turns = converse(people, habits, rng)
    return [np.array([(e.start, e.stop) for e in p.excerpts]) / RATE for p in people], turns


def truth(folder):
    return {k: np.array(v) for k, v in json.loads((folder / "truth.json").read_text()).items()}


def test_turns_keep_to_the_habits():
    turn_s, gap_s, overlap_s = (Number((pair,)) for pair in [(3, 4), (0.5, 0.6), (0.2, 0.3)])
    habits = Habits(turn_s, gap_s, 0.3, overlap_s, interjections_per_min=6)
    times_s, turns = talk(habits, talkativeness=(4, 1, 1))
    spans = np.array(sorted(np.concatenate(times_s).tolist()))
    held = np.isin(np.round(spans[:, 0] * RATE), [round(start * RATE) for start, _ in turns])
    lengths, pauses = np.diff(spans[held])[:-2], spans[held][1:-2, 0] - spans[held][:-3, 1]
    assert lengths.min() > 2 and lengths.max() <= 4 and np.diff(spans[~held]).max() <= 0.9
    assert np.all((abs(pauses - 0.55) < 0.051) | (abs(pauses + 0.25) < 0.051))
    assert np.mean(pauses < 0) == pytest.approx(0.3, abs=0.07)
    assert np.sum(~held) / lengths.sum() * 60 == pytest.approx(6, abs=1.5)
    speakers = [speaker for _, speaker in turns]
    assert np.diff(speakers[:-2]).all() and speakers.count(0) > 1.3 * speakers.count(1)


@pytest.mark.parametrize("seed", range(4))
def test_everybody_speaks_but_only_while_there_and_never_over_themselves(seed):
    stays_s = [[(0, 20), (70, 90)], [(75, 90)], [(0, 10)], *[[(0, 50)]] * 5]
    habits = Habits(Number(((1, 4),)), overlap=0.8, interjections_per_min=40)
    for times_s, stays in zip(talk(habits, stays_s, seed=seed)[0], stays_s, strict=True):
        assert len(times_s) and np.all(np.diff(times_s.ravel()) >= 0)
        assert all(any(a <= start and stop <= b for a, b in stays) for start, stop in times_s)


def test_speech_is_cut_in_its_pauses():
    script = Script(syllables(0), np.random.default_rng(0))
    for _ in range(10):
        first, length = script.take(1.5)
        phases = np.array([first + 500, first + length - 500, first + length + 200]) / RATE * 3 % 1
        assert phases[0] < 0.15 and 0.6 < phases[1] < 0.8 and phases[2] > 0.75


def test_loops_and_excerpts_read_the_same_in_any_span():
    loop = Looped(ArraySamples(np.arange(5.0)[None]))
    assert loop.read(-2, 10)[0].tolist() == [3, 4, 0, 1, 2, 3, 4, 0, 1, 2, 3, 4]
    edited = Edited(loop, [Excerpt(1, 4, 3, 2), Excerpt(5, 2, 2)], fade=False)
    whole = [0, 8, 0, 2, 0, 2, 3, 0]
    assert all(edited.read(a, b)[0].tolist() == whole[a:b] for a in range(8) for b in range(a, 9))


def test_a_meeting_s_files_agree_with_each_other(render):
    (out,) = render(
        "duration_s = 12\n[conversation]\nturn_s = 1.5\ngap_s = 0.5\noverlap = 0\n"
        "interjections_per_min = 0\n[listener]\nfollow = 0.5\ndelay_s = 0.2\nspeed_deg_s = 100\n"
        f"{TALKER}azimuth_deg = [60, 20]\ntime_s = [4, 7]\naway_s = [4, 7]\n"
        f"{TALKER}azimuth_deg = -60\nstart_s = 3\nlevel_db = -36\n"
        f"{TALKER}wearer = true\nstop_s = 6\nspeed = 1.2\n"
    )
    known, turns = truth(out), read_rttm(out / "turns.rttm")
    time_s, yaw = known["time_s"], known["yaw"]
    assert known["wearer"] == 3 and not known["azimuth"][2].any()
    assert known["azimuth"][1] + yaw == pytest.approx(-60, abs=0.02)
    assert (known["azimuth"][0] + yaw)[[0, -1]] == pytest.approx([60, 20], abs=0.02)
    assert 9 < np.abs(np.diff(yaw)).max() <= 10.02
    start_s = turns["talker_2"][0, 0]
    assert start_s > 2.9 and np.interp(start_s + 1.1, time_s, yaw) == pytest.approx(-30, abs=2)
    for k, level_db in enumerate((-30, -36, -25), 1):
        power = np.mean(read_audio(out / f"image_{k}.wav")[0] ** 2, axis=0)
        speaking = np.searchsorted(turns[f"talker_{k}"].ravel(), np.arange(len(power)) / RATE) % 2
        assert power[speaking == 0].sum() < 1e-3 * power.sum()
        assert 10 * np.log10(power[speaking == 1].mean()) == pytest.approx(level_db, abs=0.3)
        assert k > 1 or not speaking[int(4.1 * RATE) : 7 * RATE].any()


def test_a_scripted_turn_moves_talkers_and_noise_across_the_ears(render):
    listener = "[listener]\nyaw_deg = [-60, 60]\ntime_s = [0.5, 1]\n"
    noise = '[noise]\nsound = "white"\nazimuth_deg = 0\n'
    (out,) = render(f"duration_s = 1.5\n{listener}{TALKER}azimuth_deg = 0\n{noise}")
    assert truth(out)["azimuth"][0][[0, 5, 10, 15]].tolist() == [60, 60, -60, -60]
    mix, image = (read_audio(out / name)[0] for name in ("mix.wav", "image_1.wav"))
    for left, right in (image, mix - image):
        assert left[:8000].std() > 2 * right[:8000].std()
        assert right[16000:].std() > 2 * left[16000:].std()


def test_a_talker_loops_one_speaker_s_files_but_not_the_clip(render):
    talker = '[[talker]]\nspeech = "speech/anna*"\nclip_s = 2\n'
    habits = "[conversation]\nlevel_spread_db = 0\ngap_s = 0\n"
    (out,) = render(f"channels = 1\nduration_s = 20\n{habits}{talker}")
    mix, clip = (read_audio(out / name)[0][0] for name in ("mix.wav", "clip_1.wav"))
    spectrum = np.fft.rfft(mix, 2 * len(mix))
    likeness = np.fft.irfft(np.abs(spectrum) ** 2)[1000 : len(mix)]
    laps = (1000 + likeness.argmax()) / (7 * RATE)  # Three files of 3 s, less the clip.
    assert laps == pytest.approx(max(round(laps), 1), abs=0.08)
    assert np.fft.irfft(spectrum * np.fft.rfft(clip, 2 * len(mix)).conj()).max() < clip @ clip / 5


@pytest.mark.slow
def test_the_images_of_a_room_score_as_a_perfect_diarisation(render, tmp_path):
    room = "[shoebox]\nsize_m = [5, 4, 3]\nt60_s = 0.3\n[listener]\nfollow = 1\nsway_deg = 3\n"
    talker = '[[talker]]\nspeech = "builtin"\nazimuth_deg = {min = -90, max = 90}\n'
    (out,) = render(f"duration_s = 30\n[conversation]\nturn_s = 3\n{room}{talker * 3}")

    def perfect(mixture):
        return [read_audio(path)[0] for path in out.glob("image_*")]

    metrics = ["diarisation", "wrong-stem"]
    (score,) = compare_methods(out, tmp_path / "scores", methods=[perfect], metrics=metrics).scores
    assert score.values["diarisation_error_pct"] < 3 and score.values["wrong_stem_pct"] == 0


@pytest.mark.slow
def test_memory_does_not_grow_with_length(render, monkeypatch):
    monkeypatch.setattr("casa.audio.samples._MAX_SPOOL_MEMORY", 1)
    rest = f'[conversation]\n{TALKER}azimuth_deg = 9\n[noise]\nsound = "speech/anna-2.wav"\n'
    peaks = []
    for seconds in (20, 20, 220):  # The first run imports.
        tracemalloc.start()
        render(f"duration_s = {seconds}\n{rest}clip_s = 0")
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    one_sound = 200 * RATE * 2 * 4
    assert peaks[2] - peaks[1] < one_sound / 4
