"""Every ordinary file is read whole, or refused with the cause."""

import io
import os
import struct
import threading

import av
import numpy as np
import pytest
import soundfile

from casa import InputError, read_audio
from casa.audio.chunks import has_stale_length
from casa.metrics.sdr import si_sdr_db

RATE = 48000
TIME = np.arange(2 * RATE) / RATE
SWEEPS = 0.3 * np.sin(2 * np.pi * np.array([[200], [500]]) * (TIME + TIME**2)).astype(np.float32)
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (2, RATE)).astype(np.float32)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def by_ffmpeg(format, codec, samples=SWEEPS, rate=RATE, options=None, piped=False, tracks=1):
    file, layout = Pipe() if piped else io.BytesIO(), ("mono", "stereo")[len(samples) - 1]
    with av.open(file, "w", format=format, options=options or {}) as container:
        for stream in [container.add_stream(codec, rate, layout=layout) for _ in range(tracks)]:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", layout)
            frame.rate, frame.pts = rate, 0
            container.mux(stream.encode(frame) + stream.encode(None))
    return file.getvalue()


def by_libsndfile(format="WAV", subtype="PCM_16", samples=NOISE):
    file = io.BytesIO()
    soundfile.write(file, samples.T, RATE, subtype, format=format)
    return file.getvalue()


def restated(content, chunk, length, order="<"):
    at = content.index(chunk) + 4
    return content[:at] + struct.pack(f"{order}I", length) + content[at + 4 :]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "take").write_bytes(content)
        return read_audio(tmp_path / "take")[0]

    return read


@pytest.mark.parametrize(
    "kind",
    [
        *(f"WAV {subtype}" for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "DOUBLE")),
        *("WAV ULAW", "WAVEX FLOAT", "RF64 PCM_24", "W64 FLOAT", "AIFF PCM_24", "CAF PCM_16"),
        *("AU PCM_16", "NIST PCM_16", "FLAC PCM_16", "FLAC PCM_24"),
    ],
)
@pytest.mark.parametrize("n_channels", [1, 6])
def test_lossless_files_give_libsndfiles_samples(read, kind, n_channels):
    content = by_libsndfile(*kind.split(), NOISE.reshape(6, -1)[:n_channels, :15999])
    expected = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)[0].T
    np.testing.assert_array_equal(read(content), expected)


@pytest.mark.parametrize(
    ("format", "codec", "piped"),
    [
        ("ipod", "aac", False),
        ("mov", "pcm_s24le", False),
        ("webm", "libopus", True),
        ("ogg", "libopus", False),
        ("mp3", "mp3", False),
        ("flac", "flac", True),
        ("wav", "pcm_s16le", True),
    ],
)
def test_what_phones_and_pipes_write_is_whole_and_lined_up(read, format, codec, piped):
    samples = read(by_ffmpeg(format, codec, piped=piped))
    assert 0 <= samples.shape[1] - len(TIME) < 1024
    assert si_sdr_db(samples[:, : len(TIME)], SWEEPS) > 15


@pytest.mark.parametrize(
    "part",
    [
        lambda: by_ffmpeg("mp3", "mp3"),
        lambda: by_ffmpeg("mp3", "mp3") + b"TAG" + bytes(125),
        lambda: by_ffmpeg("mp3", "mp3", options={"write_xing": "0", "id3v2_version": "0"}),
        lambda: by_ffmpeg("ogg", "libopus"),
        lambda: by_libsndfile("OGG", "VORBIS", SWEEPS),
    ],
)
def test_joined_files_are_read_to_the_end(read, part):
    assert read(part() + part()).shape[1] / RATE == pytest.approx(4.04, abs=0.05)


def test_a_large_tag_between_joined_files_is_no_damage(read):
    picture = np.random.default_rng(0).bytes(1 << 14)
    plain = by_ffmpeg("mp3", "mp3", options={"id3v2_version": "0"})
    part = b"ID3\x03\0\0\0\x01\0\0" + picture + plain
    assert read(2 * part).shape[1] / RATE == pytest.approx(4.04, abs=0.05)


@pytest.mark.parametrize("stated", [0, 4000, 4002, 2**32 - 1])
def test_a_wav_with_a_wrong_length_is_whole(read, stated):
    content = by_libsndfile()
    np.testing.assert_array_equal(read(restated(content, b"data", stated)), read(content))


@pytest.mark.parametrize(
    "tail", [b"LIST\x0e\0\0\0INFOINAM\x02\0\0\0\xe9\0", b"TAG" + bytes(125), b"ID3\3" + bytes(20)]
)
def test_tags_after_the_sound_are_not_sound(read, tail):
    content = by_libsndfile(subtype="PCM_24", samples=NOISE[:1, :999])
    np.testing.assert_array_equal(read(content + tail), read(content))


@pytest.mark.skipif(os.name != "posix", reason="needs a sparse file")
def test_a_size_that_wrapped_at_4_gb_is_not_trusted(tmp_path):
    with open(tmp_path / "long.wav", "w+b") as file:
        size = file.write(by_libsndfile())
        assert not has_stale_length(file)
        file.truncate(size + 2**32)
        assert has_stale_length(file)


def spoiled(content):
    middle = len(content) // 2
    return content[:middle] + bytes(300) + content[middle + 300 :]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: spoiled(by_libsndfile("FLAC")), "damaged"),
        (lambda: spoiled(by_ffmpeg("flac", "flac", piped=True)), "damaged"),
        (lambda: spoiled(by_libsndfile("OGG", "VORBIS")), "damaged at"),
        (lambda: by_ffmpeg("ipod", "aac")[:9000], "cut off"),
        (lambda: restated(by_libsndfile("AIFF"), b"SSND", 4008, ">"), "more sound than its header"),
        (lambda: by_ffmpeg("mp3", "mp3") + by_ffmpeg("mp3", "mp3", SWEEPS[:1]), "changes from 2"),
        (lambda: by_ffmpeg("mp3", "mp3") + by_ffmpeg("mp3", "mp3", rate=32000), "32000 Hz"),
        (lambda: b"ffconcat version 1.0\nfile take\n", "not WAV"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(read, content, cause):
    with pytest.raises(InputError, match=f"take.*{cause}"):
        read(content())


def test_a_second_sound_track_is_mentioned(read, caplog):
    assert read(by_ffmpeg("mov", "pcm_s16le", tracks=2)).shape == SWEEPS.shape
    assert "2 sound tracks" in caplog.text


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_gives_what_the_file_does(read, tmp_path):
    content = by_ffmpeg("ipod", "aac")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    np.testing.assert_array_equal(read_audio(pipe)[0], read(content))


def test_the_awkward_samples_have_their_true_length(shared_data):
    paths = [path for path in (shared_data / "data/awkward").iterdir() if path.suffix != ".md"]
    assert len(paths) >= 8
    for path in paths:
        samples, rate = read_audio(path)
        seconds = 20 if path.name.startswith("two-") else 10
        assert 0 <= samples.shape[1] / rate - seconds < 0.05, path.name
