import numpy as np
import pytest

from casa.errors import InputError
from casa.metrics.diarisation import diarisation_error, spans_from_activity, spans_from_levels
from casa.metrics.rttm import read_rttm, write_rttm


def random_turns(rng, n_speakers):
    return {f"s {k}": np.sort(rng.uniform(0, 62, 12)).reshape(-1, 2) for k in range(n_speakers)}


@pytest.mark.slow
@pytest.mark.parametrize("collar_s", [0, 0.25])
@pytest.mark.parametrize(("n_true", "n_found"), [(1, 1), (3, 3), (4, 2), (2, 5)])
def test_the_error_and_the_files_agree_with_pyannote(tmp_path, n_true, n_found, collar_s):
    metrics = pytest.importorskip("pyannote.metrics.diarization")
    from pyannote.core import Segment, Timeline
    from pyannote.database.util import load_rttm

    rng, paths = np.random.default_rng(n_found), [tmp_path / "true.rttm", tmp_path / "found.rttm"]
    for path, count in zip(paths, (n_true, n_found), strict=True):
        write_rttm(path, "my mix", random_turns(rng, count))
    expected = metrics.DiarizationErrorRate(collar=2 * collar_s)(
        *(load_rttm(path)["my_mix"] for path in paths), uem=Timeline([Segment(0, 60)])
    )
    true, found = (list(read_rttm(path).values()) for path in paths)
    assert diarisation_error(found, true, 60, collar_s) == pytest.approx(expected)


def test_missed_false_and_confused_speech_add_up():
    true = [np.array([[0.0, 4]]), np.array([[3.0, 9]])]
    found = [np.array([[4.0, 7], [6, 7], [9, 9.5]]), np.array([[0.0, 4], [7, 9]])]
    assert diarisation_error(found, true, 10, 0) == pytest.approx((1 + 0.5 + 2) / 10)
    assert diarisation_error([], true, 10) == 1
    assert diarisation_error([spans + 0.2 for spans in true], true, 10) == pytest.approx(0)
    with pytest.raises(InputError, match="collars"):
        diarisation_error(found, [np.array([[1.0, 1.3]])], 10)


def test_turns_from_levels_span_short_pauses_and_ignore_a_faint_stem():
    energy = np.full((3, 1000), 1e-7)
    energy[0, 10:20] = energy[0, 24:30] = energy[0, 35:40] = 1
    energy[1, 990:] = 0.01
    first, second, faint = spans_from_levels(energy, 0.1)
    assert first == pytest.approx(np.array([[1, 3], [3.5, 4]]))
    assert second == pytest.approx(np.array([[99, 100]])) and faint.shape == (0, 2)


def test_turns_from_activity():
    spans = spans_from_activity(np.arange(5.0), np.array([0.9, 0.2, 0.6, 0.7, 0.1]))
    assert spans.tolist() == [[0, 0.5], [1.5, 3.5]]


def test_turns_as_other_programs_write_them(tmp_path):
    text = "\ufeff;; remark\r\nSPKR-INFO a 1 <NA> <NA> <NA> unknown x <NA>\r\n\r\n"
    (tmp_path / "t").write_bytes(f"{text}SPEAKER\ta 1  1.5 2 <NA> <NA> Jörg <NA>".encode())
    assert {k: v.tolist() for k, v in read_rttm(tmp_path / "t").items()} == {"Jörg": [[1.5, 3.5]]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("SPEAKER a 1 0 inf <NA> <NA> x", "line 2"),
        ("SPEAKER a 1 2 -1 <NA> <NA> x", "line 2"),
        ("0.5 1.5 x", "line 2"),
        ("SPEAKER b 1 0 1 <NA> <NA> x", "2 recordings"),
    ],
)
def test_bad_turns_are_refused(tmp_path, line, cause):
    (tmp_path / "t").write_text(f"SPEAKER a 1 0 1 <NA> <NA> x\n{line}\n")
    with pytest.raises(InputError, match=cause):
        read_rttm(tmp_path / "t")
