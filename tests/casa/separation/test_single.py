import csv
import json
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import soundfile
import soxr

import casa
from casa.metrics.sdr import si_sdr_db


def test_a_folder_holds_what_memory_does(scene):
    options = {"method": "panned", "gains": {"voice_1": -6, "background": -np.inf}, "seed": 5}
    held = casa.separate(scene.mix, rate=16000, **options)
    stored = casa.separate("mix.wav", "out", **options)

    assert sorted(path.name for path in Path("out/mix").iterdir()) == [
        *("background.wav", "estimate.h5", "remix.wav", "report.html", "tracks.csv"),
        *("tracks.svg", "turns.rttm", "voice_1.wav", "voice_2.wav"),
    ]
    assert list(stored.stems) == list(held.stems) == ["voice_1", "voice_2", "background"]
    for name, stem in held.stems.items():
        assert soundfile.info(f"out/mix/{name}.wav").subtype == "FLOAT"
        np.testing.assert_array_equal(stored.stems[name], stem)
    np.testing.assert_allclose(sum(held.stems.values()), scene.mix, atol=1e-7)
    np.testing.assert_allclose(stored.remix, 10**-0.3 * held.voices[0] + held.voices[1], atol=1e-7)
    assert min(map(si_sdr_db, held.voices, scene.images)) > 50

    with open("out/mix/tracks.csv") as file:
        rows = list(csv.DictReader(file))
    assert ",".join(rows[0]) == (
        "time_s,voice,azimuth_deg,elevation_deg,level_db,"
        "azimuth_spread_deg,elevation_spread_deg,activity,"
        "name,role,yaw_deg,lateral_deg,lateral_low_deg,lateral_high_deg,all_round"
    )
    second = [row for row in rows if row["voice"] == "2"]
    for column, expected in [("time_s", held.tracks.time_s), ("level_db", held.tracks.level_db[1])]:
        np.testing.assert_allclose([float(row[column]) for row in second], expected, atol=0.006)
    with h5py.File("out/mix/estimate.h5") as file:
        np.testing.assert_allclose(file["spectra/mean_db"], held.spectra.mean_db, rtol=1e-6)
        assert (file.attrs["method"], file.attrs["seed"]) == (b"panned", 5)
        assert json.loads(file.attrs["versions"])["numpy"] == np.__version__


def test_equal_runs_write_equal_bytes(scene, snapshot):
    casa.separate("mix.wav", "out", method="panned")
    first = snapshot("out")
    casa.separate("mix.wav", "out", method="panned")
    assert snapshot("out") == first


@pytest.mark.parametrize("factor", [1e-9, 0.01, 32768])
def test_levels_follow_the_input(scene, factor):
    result = casa.separate(scene.mix * factor, rate=16000, method="panned")
    level_db = 10 * np.log10(np.mean((scene.mix[:, :14400].astype(float) * factor) ** 2))
    assert result.tracks.level_db[0, 0] == pytest.approx(level_db, abs=0.01)
    assert result.spectra.mean_db[0, 0, 0] == pytest.approx(level_db, abs=0.01)
    np.testing.assert_allclose(result.voices[0] / factor, scene.images[0], atol=1e-4)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_silence_and_dc_go_to_the_background_and_change_nothing_else(scene, rate):
    mix = soxr.resample(scene.mix.T, 16000, rate).T
    clean = casa.separate(mix, rate=rate, method="panned")
    padded = np.pad(mix, ((0, 0), (rate + 7, 5000))) + np.float32([[0.2], [-0.1]])
    result = casa.separate(padded, rate=rate, method="panned")

    expected = np.pad(clean.voices, ((0, 0), (0, 0), (rate + 7, 5000)))
    np.testing.assert_allclose(result.voices, expected, atol=2e-6)
    np.testing.assert_allclose(sum(result.stems.values()), padded, atol=1e-7)
    speaking = result.tracks.activity[0] > 0
    np.testing.assert_allclose(result.tracks.time_s[speaking], clean.tracks.time_s + 1 + 7 / rate)
    assert (
        result.tracks.time_s[0] < 0.01 and result.tracks.time_s[-1] > padded.shape[1] / rate - 0.01
    )


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "least_db"),
    [
        ("Größe 1.2 Take.WAV", "PCM_16", 8000, 20),
        ("a.wav", "PCM_24", 96000, 30),
        ("a.flac", "PCM_24", 48000, 30),
        ("a.aiff", "PCM_16", 22050, 30),
        ("a.ogg", "VORBIS", 44100, 10),
        ("a.mp3", "MPEG_LAYER_III", 44100, 10),
    ],
)
def test_files_as_they_come(scene, name, subtype, rate, least_db):
    images = np.stack([soxr.resample(image.T, 16000, rate).T for image in scene.images])
    soundfile.write(name, images.sum(axis=0).T, rate, subtype)
    result = casa.separate(name, "out", method="panned", report=False)

    assert (result.folder, result.rate) == (Path("out", Path(name).stem), rate)
    np.testing.assert_allclose(sum(result.stems.values()), soundfile.read(name)[0].T, atol=1e-6)
    assert min(map(si_sdr_db, result.voices, images)) > least_db


def test_stems_are_laid_out_as_the_array_was(scene):
    before = scene.mix.copy()
    upright = casa.separate(scene.mix, rate=16000, method="panned", gains={"voice_2": -3})
    transposed = casa.separate(scene.mix.T, rate=16000, method="panned", gains={"voice_2": -3})
    np.testing.assert_array_equal(transposed.voices[0].T, upright.voices[0])
    np.testing.assert_array_equal(transposed.remix.T, upright.remix)
    np.testing.assert_array_equal(scene.mix, before)


def test_zero_voices_leave_everything_in_the_background(scene):
    result = casa.separate("mix.wav", "out", method="panned", voices=0)
    assert list(result.stems) == ["background"]
    np.testing.assert_array_equal(result.stems["background"], scene.mix)
    assert len(Path("out/mix/tracks.csv").read_text().splitlines()) == 1


def test_clips_reach_the_method_as_signals(scene, panned):
    seen = {}

    def spy(signal, settings):
        seen.update(settings.sources)
        return panned.estimate(signal, settings)

    h5py.File("model.h5", "w").close()
    sources = {"a": "mix.wav", "b": scene.mix[0], "c": (scene.mix[0], 8000), "d": "model.h5"}
    result = casa.separate("mix.wav", method=spy, sources=sources)
    assert list(result.stems) == ["voice_1", "voice_2", "a", "b", "c", "d", "background"]
    assert [seen[name].n_samples for name in "abc"] == [48000, 48000, 96000]
    assert seen["d"] == Path("model.h5")


def test_a_registered_method_is_found_by_name(scene, panned, monkeypatch):
    from casa.methods import registry

    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    casa.register_method("mine", panned.estimate, binaural=True)
    assert casa.separate("mix.wav", method="mine").method == "mine"
    with pytest.raises(casa.InputError, match="one channel"):
        casa.separate("mix.wav", method="mine", channels=[1])
    with pytest.raises(casa.InputError, match="own methods"):
        casa.register_method("smc", panned.estimate)


@pytest.mark.slow
def test_memory_does_not_grow_with_length(monkeypatch):
    monkeypatch.setattr("casa.audio.samples._MAX_SPOOL_MEMORY", 1)
    peaks = []
    for seconds in (1, 12, 60):  # The first run imports what the others need.
        noise = np.random.default_rng(0).normal(0, 0.1, (seconds * 22050, 2))
        soundfile.write("long.wav", noise, 22050)
        del noise
        tracemalloc.start()
        casa.separate("long.wav", "out", method="panned", report=False)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.25 * peaks[1]
