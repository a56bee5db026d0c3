import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from casa import InputError
from casa.audio.recording import open_recording
from casa.audio.resampling import Resampler
from casa.audio.samples import ArraySamples, Spool
from casa.audio.wav_header import WavHeader, read_own_header
from casa.audio.writing import WavWriter
from casa.storage.overwriting import Mark

NOISE = np.random.default_rng(0).normal(0, 0.1, (2, 16000)).astype(np.float32)
RATES = st.sampled_from([8000, 11025, 16000, 44100, 44101, 96000])


@given(RATES, RATES, st.integers(0, 100_000), st.integers(1, 3000))
def test_any_resampled_span_is_the_same_tone_at_the_same_time(source, target, start, length):
    def tone(start, stop, rate=source):
        return np.sin(2 * np.pi * 2500 * np.arange(start, stop)[None] / rate).astype(np.float32)

    result = Resampler(source, target).read(tone, start, start + length)
    np.testing.assert_allclose(result, tone(start, start + length, target), atol=2e-4)


@given(st.integers(-300, 300), st.integers(0, 400))
def test_stores_read_zeros_outside_their_sound(start, length):
    spool = Spool(2)
    spool.append(NOISE[:, :70])
    spool.append(NOISE[:, 70:200])
    expected = np.pad(NOISE[:, :200], ((0, 0), (300, 600)))[:, 300 + start :][:, :length]
    for store in (spool, ArraySamples(NOISE[:, :200])):
        np.testing.assert_array_equal(store.read(start, start + length), expected)


@given(st.floats(-10, 6), st.floats(-3, 3), st.sampled_from([0, 320, 20000]))
def test_methods_see_neither_gain_nor_dc_nor_silence(exponent, dc, silence):
    changed = (np.pad(NOISE, ((0, 0), (silence, silence))) + dc) * 10.0**exponent
    recording = open_recording(changed, 16000, trim=True)
    centred = NOISE - NOISE.mean(axis=1, keepdims=True)
    assert (recording.start, recording.n_samples) == (silence, 16000)
    np.testing.assert_allclose(recording.read(0, 16000), centred / centred.std(), atol=1e-4)
    assert recording.scale == pytest.approx(centred.std() * 10.0**exponent, rel=1e-4)


def test_silence_in_the_middle_stays_silent_and_does_not_count():
    samples = np.concatenate([NOISE + 0.3, np.zeros((2, 32000)), NOISE + 0.3], axis=1)
    heard = open_recording(samples, 16000).read(0, 64000)
    assert not heard[:, 16000:48000].any()
    assert np.mean(heard[:, :16000] ** 2) == pytest.approx(1, abs=1e-3)


def encoded(samples, format="WAV", subtype="FLOAT", rate=16000):
    stream = io.BytesIO()
    soundfile.write(stream, samples.T, rate, subtype, format=format)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"not sound at all", "not WAV"),
        (encoded(NOISE)[:30], "cut off"),
        (encoded(NOISE, "FLAC", "PCM_16")[:20000], "cut off"),
        (encoded(NOISE[:, :0]), "no samples"),
        (encoded(NOISE[:, :320]), "too short: it has 20 ms"),
        (encoded(np.pad(NOISE[:, :320], ((0, 0), (16000, 0)))), "too short: it has 20 ms"),
        (encoded(0 * NOISE), "silent"),
        (encoded(0 * NOISE + 0.5), "silent"),
        (encoded(np.where(np.arange(16000) == 8000, np.nan, NOISE)), "NaN.* at 0.500 s"),
        (encoded(NOISE, rate=100), "100 Hz"),
        (encoded(np.tile(NOISE, (3, 1))), "6 channels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "take.wav").write_bytes(content)
    with pytest.raises(InputError, match=f"take.wav.*{cause}"):
        open_recording(tmp_path / "take.wav", trim=True)


@pytest.mark.parametrize(
    ("source", "rate", "cause"),
    [
        (NOISE, None, "rate"),
        (NOISE, 44.1, "44.1 Hz"),
        (NOISE[None], 16000, "shape"),
        (NOISE * 1j, 16000, "complex"),
        (np.zeros(0), 16000, "empty"),
        (Path(__file__).parent, None, "directory"),
    ],
)
def test_an_unusable_argument_is_named(source, rate, cause):
    with pytest.raises(InputError, match=cause):
        open_recording(source, rate)


@pytest.mark.parametrize("name", ["wrong.mp3", "none", "headerless.raw"])
def test_a_file_is_known_by_its_content(tmp_path, name):
    (tmp_path / name).write_bytes(encoded(NOISE))
    assert open_recording(tmp_path / name).n_samples == 16000


def test_a_cut_off_wav_gives_what_is_there(tmp_path):
    (tmp_path / "cut.wav").write_bytes(encoded(NOISE)[:-64003])
    assert open_recording(tmp_path / "cut.wav").n_samples == 7999


@pytest.mark.parametrize(("most_bytes", "format"), [(2**32 - 1, "WAV"), (1000, "RF64")])
def test_libsndfile_reads_what_is_written(monkeypatch, tmp_path, most_bytes, format):
    monkeypatch.setattr("casa.audio.wav_header._MAX_RIFF_BYTES", most_bytes)
    with open(tmp_path / "a.wav", "wb") as stream:
        WavWriter(stream, WavHeader(44100, 2, 16200, Mark("casa remix", ("ab",)))).write(
            150, 50 * NOISE
        )
    samples, rate = soundfile.read(tmp_path / "a.wav", dtype="float32")
    assert (rate, soundfile.info(tmp_path / "a.wav").format) == (44100, format)
    np.testing.assert_array_equal(samples.T, np.pad(50 * NOISE, ((0, 0), (150, 50))))
    assert read_own_header(tmp_path / "a.wav").mark == Mark("casa remix", ("ab",))
