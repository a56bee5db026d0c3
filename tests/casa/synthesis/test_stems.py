import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import casa
from casa import SourceEstimate, Stft, Tracks, overlapping_blocks

STFT = Stft(256, 64)


def flat(start, stop, **powers):
    """An estimate in which each source has one power throughout, and a voice's azimuth is that."""
    n_frames = STFT.count_frames(stop - start)
    values = np.float32(list(powers.values()))
    power = values[:, None, None] * np.ones((n_frames, 129), np.float32)
    rows = power[[name.startswith("voice") for name in powers], :, 0]
    tracks = Tracks((start + 64 * np.arange(n_frames)) / 16000, rows, *[np.ones_like(rows)] * 5)
    return SourceEstimate(start, stop, STFT, tuple(powers), power, tracks=tracks)


def noise(n_samples):
    samples = np.random.default_rng(0).standard_normal((2, n_samples), np.float32)
    return samples - samples.mean(axis=1, keepdims=True)


@given(
    st.sampled_from([8000, 11025, 16000, 44100, 44101, 48000]),
    st.integers(2000, 9000),
    st.sampled_from([0, 1, 500, 1500]),
)
@pytest.mark.slow
def test_block_borders_leave_no_seam_and_no_band_is_lost(rate, longest, overlap):
    def quarter(signal, settings):
        for span in overlapping_blocks(signal.n_samples, longest, overlap):
            yield flat(*span, voice_1=1, background=3)

    samples = noise(rate + 13)
    stem = casa.separate(samples, rate=rate, method=quarter).voices[0]
    edge = rate // 100  # The resampling filter rings where the recording breaks off.
    np.testing.assert_allclose(stem[:, edge:-edge], samples[:, edge:-edge] / 4, atol=1e-4)


def test_a_voice_that_joins_later_fades_in():
    def method(signal, settings):
        yield flat(0, 6000, background=1)
        yield flat(4000, 12000, voice_1=30, background=0)
        yield flat(10000, 16000, voice_1=10, voice_2=30, background=0)

    samples = noise(16000)
    result = casa.separate(samples, rate=16000, method=method)
    rising = np.sin(np.pi / 2 * (np.arange(2000) + 0.5) / 2000) ** 2
    gain = np.r_[np.zeros(4000), rising, np.ones(4000), 1 - 0.75 * rising, np.full(4000, 0.25)]
    np.testing.assert_allclose(result.voices[0], gain * samples, atol=1e-5)
    assert not result.voices[1][:, :10000].any()

    tracks = result.tracks
    sample = np.round(tracks.time_s * 16000)
    assert (np.diff(sample) > 0).all()
    np.testing.assert_array_equal(tracks.activity, [sample >= 5000, sample >= 11000])
    np.testing.assert_array_equal(tracks.azimuth_deg[0], np.where(sample < 11000, 30, 10))


def test_sound_above_the_analysed_band_follows_its_talker_at_each_ear():
    """Voice 1 owns the left ear and then the right one; voice 2 does the opposite."""
    samples, first_half = noise(96000), np.arange(96000) < 48000

    def method(signal, settings):
        n_frames = STFT.count_frames(signal.n_samples)
        early = np.arange(n_frames)[:, None] < n_frames // 2
        spatial = np.zeros((2, n_frames, 4, 129), np.float32)
        spatial[0, :, 0] = spatial[1, :, 1] = early
        spatial[0, :, 1] = spatial[1, :, 0] = ~early
        power = np.ones((2, n_frames, 129), np.float32)
        yield SourceEstimate(0, signal.n_samples, STFT, ("voice_1", "voice_2"), power, spatial)

    stem = casa.separate(samples, rate=48000, method=method).voices[0]
    error = stem - samples * [first_half, ~first_half]
    assert np.sum(error**2) < 0.01 * np.sum(stem**2)


@pytest.mark.parametrize("spans", [[], [(0, 9000)], [(0, 5000), (6000, 16000)], [(0, 17000)]])
def test_a_method_must_cover_the_recording(spans):
    with pytest.raises(casa.CasaError, match="The method"):
        casa.separate(noise(16000), rate=16000, method=lambda *_: (flat(*s, a=1) for s in spans))
