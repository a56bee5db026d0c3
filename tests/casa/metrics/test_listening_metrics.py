import numpy as np
import pytest

from casa.compare.listener import Hearing
from casa.errors import CasaError, InputError
from casa.metrics import hearing, intelligibility
from casa.metrics.audiogram import Audiogram, read_audiogram

RATE = 16000


def syllables(seconds):
    """A voiced sound that comes and goes, and a noisy copy of it."""
    time_s = np.arange(round(seconds * RATE)) / RATE
    phase = 2 * np.pi * 120 * time_s + 8 * np.sin(5 * time_s)
    clean = sum(np.sin(k * phase) / k for k in range(1, 40))
    clean *= np.maximum(np.sin(2 * np.pi * 1.6 * time_s) + 0.3, 0)
    return clean, clean + 0.05 * np.random.default_rng(0).standard_normal(len(clean))


@pytest.mark.slow
def test_stoi_and_pesq_equal_the_libraries_at_any_level():
    pystoi, pesq = pytest.importorskip("pystoi"), pytest.importorskip("pesq")
    clean, noisy = syllables(2)
    assert intelligibility.stoi(1e-7 * noisy, 1e-7 * clean) == pytest.approx(
        pystoi.stoi(clean, noisy, RATE)
    )
    expected = [pesq.pesq(RATE, clean, signal, "wb") for signal in (noisy, clean)]
    assert intelligibility.pesq(
        [(noisy, clean), (clean, clean), (0 * clean, clean)]
    ) == pytest.approx([*expected, 1])


@pytest.mark.slow
def test_too_little_speech_is_an_error_and_no_score():
    pytest.importorskip("pystoi"), pytest.importorskip("pesq")
    clean, noisy = syllables(0.2)
    with pytest.raises(InputError, match="too little speech"):
        intelligibility.stoi(noisy, clean)
    with pytest.raises(CasaError, match="1/4 of a second"):
        intelligibility.pesq([(noisy, clean)])


@pytest.mark.slow
def test_a_crash_of_pesq_is_an_ordinary_error(tmp_path, monkeypatch):
    (tmp_path / "pesq.py").write_text("import os\nos.kill(os.getpid(), 9)\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with pytest.raises(CasaError, match="PESQ crashed"):
        intelligibility.pesq([np.ones((2, RATE))])


def test_the_better_ear_has_the_better_ratio_not_the_higher_level():
    image = np.array([[2.0], [1.0]])
    assert intelligibility.better_ear(image, image + np.array([[4.0], [1.0]])) == 1


@pytest.mark.slow
def test_hearing_metrics_are_seeded_calibrated_and_follow_the_audiogram():
    pytest.importorskip("clarity")
    image, stem = (np.stack([signal, 0.5 * np.roll(signal, 4)]) for signal in syllables(1.5))
    normal = hearing.haspi(stem, image, Audiogram(), 0)
    assert hearing.haspi(stem / 128, image / 128, Audiogram(), 0) == normal
    assert hearing.haspi(stem, image, read_audiogram("250:70,8000:90"), 0) < normal - 0.1
    assert hearing.mbstoi(stem, image) < hearing.mbstoi(image, image) == pytest.approx(1, abs=1e-3)


def test_the_aid_gives_speech_its_prescribed_gain_below_the_limiter():
    tone = np.sqrt(2) * np.sin(2 * np.pi * 1000 / 16000 * np.arange(8000))[None]
    louder = Hearing.chosen("250:40,8000:40", None, True, 0).heard(tone)
    nal_r_db = 0.05 * 120 + 0.31 * 40 + 1
    assert 20 * np.log10(louder[:, 1000:-1000].std()) == pytest.approx(nal_r_db, abs=1)


@pytest.mark.slow
def test_an_aid_raises_haspi_even_from_one_channel_to_unlike_ears():
    pytest.importorskip("clarity")
    image = syllables(1.5)[0][None]
    loss = Audiogram((250, 8000), (55, 75), (60, 80))
    unaided = hearing.haspi(image, image, loss, 0)
    aid = Hearing.chosen(loss, None, True, 0).heard
    assert hearing.haspi(image, image, loss, 0, aid) > unaided + 0.05


def test_an_audiogram_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "ears.csv"
    text = "\ufeffRight_dB_HL, frequency_hz,left_db_hl\r\n60,4000,50\r\n15,250,10\r\n,,\r\n"
    path.write_bytes(text.encode())
    assert read_audiogram(path) == Audiogram((250, 4000), (10, 50), (15, 60))
    assert read_audiogram("4000:50, 250:10") == Audiogram((250, 4000), (10, 50), (10, 50))


@pytest.mark.parametrize(
    "saved",
    [
        b"FREQUENCY_HZ;LEFT_DB_HL;RIGHT_DB_HL\r250;-7,5;15\r4000;50;60",
        b"Frequency (Hz)\tLeft (dB HL)\tRight (dB HL)\tNote\n250\t-7.5\t15\ta, b\n4000\t50\t60\n",
        b"sep=;\nJ\xf6rg, 1\n;;\nfrequency_hz;left_db_hl;right_db_hl;\n250;-7.5;15;\n4E3;50;60;",
        '"frequency_hz","left_db_hl","right_db_hl"\n250,"\u22127,5",15\n4000,50,60'.encode(),
    ],
)
def test_an_audiogram_in_other_dialects(tmp_path, saved):
    (tmp_path / "ears.csv").write_bytes(saved)
    assert read_audiogram(tmp_path / "ears.csv") == Audiogram((250, 4000), (-7.5, 50), (15, 60))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("250,1,1", "two or more"),
        ("250,1,1\n250,2,2", "each once"),
        ("250,1\n500,1,1", "line 2, has '' as its right_db_hl"),
        ("0.25,1,1\n4,1,1", "20 to 20000 Hz"),
        ("# typed\n#DIV/0!,1,1\n250,1,1\n500,1,1", "line 3, has '#DIV"),
        ("250,nan,1\n500,1,1", "finite number"),
        ("250,1,5,1,5\n500,1,1", "more values than"),
        ('250,1,1\n"1,000",1,1', "between thousands"),
    ],
)
def test_a_bad_audiogram_is_refused(tmp_path, rows, cause):
    (tmp_path / "ears.csv").write_text(f"frequency_hz,left_db_hl,right_db_hl\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        read_audiogram(tmp_path / "ears.csv")
