"""Long scenes are taken in pieces."""

import tracemalloc

import numpy as np
import pytest

from casa import read_audio, write_audio
from casa.audio.samples import ArraySamples
from casa.compare.comparison import compare_methods
from casa.compare.peers import oracle_wiener
from casa.compare.piecewise import in_pieces
from casa.metrics.sdr import si_sdr_gains_db

pytestmark = pytest.mark.usefixtures("no_page")


def write_scene(folder, images, rate=16000):
    write_audio(f"{folder}/mix.wav", images.sum(0), rate)
    for k, image in enumerate(images, 1):
        write_audio(f"{folder}/image_{k}.wav", image, rate)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32) / 20


def test_pieces_in_any_order_are_joined_into_whole_stems():
    mixture, rng = noise(2, 5000), np.random.default_rng(0)
    mixture[:, 2000:3500] = 0
    ears, joined = np.eye(2, dtype=np.float32)[:, :, None], np.zeros((2, 2, 5000))
    for start, stems in in_pieces(lambda x: rng.permutation(ears * x), ArraySamples(mixture), 600):
        joined[..., start : start + stems.shape[-1]] = stems
    for span in (np.s_[..., :2000], np.s_[..., 3500:]):
        expected = (ears * mixture)[span]
        assert np.allclose(joined[span], expected) or np.allclose(joined[span][::-1], expected)


def test_the_oracle_and_its_score_are_those_of_the_whole():
    images = noise(2, 1, 140_000)
    write_scene("a", images)
    gain_db = compare_methods("a", "out", methods=["oracle"], metrics=[]).mean("oracle").value
    whole = oracle_wiener(images.sum(0), 16000, images)
    inner = np.s_[:, 512:-512]
    assert np.allclose(
        read_audio("out/runs/oracle/a/voice_2.wav")[0][inner], whole[1][inner], atol=1e-6
    )
    assert gain_db == pytest.approx(
        np.mean(si_sdr_gains_db(whole, images, images.sum(0))), abs=0.01
    )


@pytest.mark.slow
def test_pesq_takes_pieces_and_skips_the_silent_ones(speech):
    pesq = pytest.importorskip("pesq")
    clean = np.pad(speech[0], (0, 57 * 16000))
    noisy = clean + noise(len(clean)) / 10
    write_audio("a/mix.wav", noisy, 16000), write_audio("a/image_1.wav", clean, 16000)
    result = compare_methods("a", "out", methods=["mixture"], metrics=["pesq"])
    expected = pesq.pesq(16000, clean[:320_000], noisy[:320_000], "wb")
    assert result.mean("mixture", "pesq").value == pytest.approx(expected, abs=1e-3)


@pytest.mark.slow
def test_memory_does_not_grow_with_length(monkeypatch):
    monkeypatch.setattr("casa.audio.samples._MAX_SPOOL_MEMORY", 1)
    monkeypatch.setattr("casa.compare.scoring._PIECE_S", 5)
    metrics, peaks = ["cues", "swaps", "diarisation", "wrong-stem"], []
    for run, seconds in enumerate((20, 20, 120)):  # The first run imports.
        write_scene(f"s{run}", noise(2, 2, 16000 * seconds))
        tracemalloc.start()
        (score,) = compare_methods(f"s{run}", "out", methods=["oracle"], metrics=metrics).scores
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert score.status == "ok" and not score.failed_metrics
    one_sound = 100 * 16000 * 2 * 4
    assert peaks[2] - peaks[1] < one_sound / 4
