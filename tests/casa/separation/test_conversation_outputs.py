import csv
import json
import logging
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import casa
from casa.separation.estimate_file import read_tracks

ZOE = "+Zoë, 李 100%"
TRUE = {"voice_1": [(0, 0.5), (2.5, 3)], "voice_2": [(2, 3)], ZOE: [(0.4, 1.2)]}


@pytest.fixture
def separate(meeting):
    options = {"method": meeting, "sources": {ZOE: "my talk.wav"}, "report": False}
    return lambda *output, **more: casa.separate("my talk.wav", *output, **options | more)


def test_a_person_keeps_her_row_when_a_voice_joins(separate):
    held, stored = separate(), separate("out")
    for tracks in (held.tracks, read_tracks(stored.folder)):
        assert tracks.names == ("voice_1", "voice_2", ZOE) and tracks.wearer == "voice_1"
        assert tracks.azimuth_deg[:, [0, -1]].tolist() == [[0, 0], [-150, -150], [20, 60]]
        assert tracks.lateral_spread_deg[1, [0, -1]].tolist() == [180, 40]
        np.testing.assert_allclose(tracks.yaw_deg, 10 * tracks.time_s, atol=1e-5)
    np.testing.assert_array_equal(held.voices[2], held.stems[ZOE])
    first, last = held.spectra.mean_db[:, [0, -1], 0].T
    assert first[1] == -200 and last[2] - first[2] == pytest.approx(40)
    with h5py.File(stored.folder / "estimate.h5") as file:
        np.testing.assert_allclose(file["spectra/mean_db"], held.spectra.mean_db, rtol=1e-6)
        assert json.loads(file["spectra"].attrs["names"]) == list(TRUE)


def test_the_table_has_names_roles_yaw_and_the_left_right_interval(separate):
    with (separate("out").folder / "tracks.csv").open(encoding="utf-8") as file:
        rows = [list(row.values())[8:] for row in csv.DictReader(file)]
    assert rows[2] == [f"'{ZOE}", "front", "0.00", "20.00", "-20.00", "60.00", "1"]
    assert [row[:2] + row[3:6] for row in rows[-3:]] == [
        ["voice_1", "own", "0.00", "-40.00", "40.00"],
        ["voice_2", "others", "-30.00", "-70.00", "10.00"],
        [f"'{ZOE}", "others", "60.00", "20.00", "90.00"],
    ]


def test_turns_are_the_runs_of_activity_in_python_and_for_audacity(separate):
    result = separate("out", turns=["Audacity"])
    for name, spans in TRUE.items():
        np.testing.assert_allclose(result.turns[name], spans, atol=0.0081)
    lines = (result.folder / "turns.txt").read_text("utf-8").splitlines()
    labels = [(float(a), float(b), name) for a, b, name in (line.split("\t") for line in lines)]
    assert labels == sorted((*span, n) for n, spans in result.turns.items() for span in spans)
    assert not (separate("out").folder / "turns.txt").exists()


@pytest.mark.slow
def test_pyannote_reads_and_scores_the_rttm(separate):
    pytest.importorskip("pyannote.metrics")
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.database.util import load_rttm
    from pyannote.metrics.identification import IdentificationErrorRate

    true = Annotation()
    for name, spans in TRUE.items():
        for span in spans:
            true[Segment(*span), name] = name.replace(" ", "_")
    found = load_rttm(separate("out").folder / "turns.rttm")["my_talk"]
    assert IdentificationErrorRate()(true, found, uem=Timeline([Segment(0, 3)])) < 0.01


def test_praatio_reads_the_text_grid(separate):
    textgrid = pytest.importorskip("praatio.textgrid")
    result = separate("out", turns="textgrid")
    grid = textgrid.openTextgrid(str(result.folder / "turns.TextGrid"), True, "error")
    assert grid.tierNames == tuple(TRUE) and grid.maxTimestamp == 3
    for tier in grid.tiers:
        spoken = [[entry.start, entry.end] for entry in tier.entries if entry.label == tier.name]
        assert spoken == result.turns[tier.name].tolist()
        assert sum(entry.end - entry.start for entry in tier.entries) == pytest.approx(3)


def test_turns_of_the_users_own_are_not_overwritten(separate):
    mine = separate("out").folder / "turns.rttm"
    mine.write_text("corrected")
    with pytest.raises(casa.InputError, match="in the way"):
        separate("out")
    assert mine.read_text() == "corrected"


def test_names_that_rttm_would_confuse_are_refused(separate):
    for names in (["a b", "a_b"], ["voice 1"]):
        with pytest.raises(casa.InputError, match="taken"):
            separate(sources=dict.fromkeys(names, "my talk.wav"))


@pytest.mark.parametrize("names", [("voice_1",), ("voice_1", "nobody")])
def test_tracks_must_name_the_methods_own_sources(separate, meeting, names):
    def method(*given):
        return (replace(e, tracks=replace(e.tracks, names=names)) for e in meeting(*given))

    with pytest.raises(casa.CasaError, match="The method gave"):
        separate(method=method)


def test_a_methods_warning_reaches_the_page_and_still_the_terminal(meeting, monkeypatch, capsys):
    recording = Path("my talk.wav").absolute()

    def method(*given):
        logging.getLogger("casa.mine").warning("%s has <b>an inverted ear</b>.", recording)
        return meeting(*given)

    monkeypatch.setattr(logging.root, "handlers", [])
    page = (casa.separate(recording, "out", method=method).folder / "report.html").read_text(
        "utf-8"
    )
    assert "<li>my talk.wav has &lt;b&gt;an inverted ear" in page
    assert capsys.readouterr().err.count("inverted ear") == 1
