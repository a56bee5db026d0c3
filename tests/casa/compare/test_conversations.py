"""Who spoke when, and methods that count for themselves."""

import json
from pathlib import Path

import numpy as np
import pytest

import casa
from casa import write_audio
from casa.compare.comparison import compare_methods

pytestmark = pytest.mark.usefixtures("no_page")

METRICS = ["diarisation", "wrong-stem", "counting", "directions"]
HEADER = "time_s,voice,azimuth_deg,elevation_deg,activity\n"


@pytest.fixture
def images():
    """A scene of 6 s at 8 kHz. The left talker has the first 4 s, and the right one the rest."""
    first = np.arange(48000) < 32000
    images = np.random.default_rng(0).normal(0, 0.05, (2, 1, 48000)) * [[[1], [0.1]], [[0.1], [1]]]
    images *= np.array([first, ~first])[:, None]
    for name, sound in {"mix": images.sum(0), "image_1": images[0], "image_2": images[1]}.items():
        write_audio(f"scenes/a/{name}.wav", sound + 1e-5 * (name == "mix"), 8000)
    truth = {"time_s": [1, 5], "azimuth": [[80, 80], [-80, -80]], "elevation": [[0, 0], [0, 0]]}
    Path("scenes/a/truth.json").write_text(json.dumps(truth))
    return images


def scored(stems=None, **options):
    Path("theirs/a").mkdir(parents=True, exist_ok=True)
    for k, stem in enumerate(() if stems is None else stems, 1):
        write_audio(f"theirs/a/voice_{k}.wav", stem, 8000)
    options = {"methods": [], "stems": {"x": "theirs"}, "metrics": METRICS} | options
    return compare_methods("scenes", "out", **options).scores[0]


def tracks(header=HEADER):
    rows = [(t, k, 82 if k == 1 else -70, 0, int(k == 1)) for t in range(7) for k in (1, 2)]
    return header + "".join(",".join(map(str, row)) + "\n" for row in rows)


def test_turns_come_from_the_file_or_else_the_tracks_or_else_the_levels(images):
    values = scored(images).values
    assert values["diarisation_error_pct"] == pytest.approx(0) and values["wrong_stem_pct"] == 0
    assert "counted_right_pct" not in values
    Path("theirs/a/tracks.csv").write_text(tracks())
    assert scored().values["diarisation_error_pct"] == pytest.approx(100 * 1.5 / 5)
    Path("theirs/a/turns.rttm").write_text("SPEAKER a 1 4 2 <NA> <NA> voice_2 <NA> <NA>\n")
    assert scored().values["diarisation_error_pct"] == pytest.approx(100 * 3.5 / 5)
    Path("scenes/a/turns.rttm").write_text("SPEAKER a 1 4 2 <NA> <NA> ben <NA> <NA>\n")
    assert scored().values["diarisation_error_pct"] == 0


@pytest.mark.parametrize(
    "saved",
    [
        tracks(),
        tracks(HEADER.upper()).replace(",", ";").replace("82", "82,0"),
        "My tracks\n\n"
        + tracks("Time (s),Voice,Azimuth (deg),Elevation (deg),x\n").replace(",", "\t"),
    ],
)
def test_tracks_as_spreadsheets_save_them(images, saved):
    scored(images)
    Path("theirs/a/tracks.csv").write_text(saved)
    assert scored().values["azimuth_error_deg"] == pytest.approx(6)


def test_an_infinite_time_fails_only_what_needs_the_tracks(images):
    scored(images)
    Path("theirs/a/tracks.csv").write_text(tracks() + "inf,1,0,0,0\n")
    score = scored()
    assert "theirs" in score.remarks and "line 16, has 'inf' as its time_s" in score.remarks
    assert {*score.failed_metrics} == {"directions", "diarisation"} and score.status == "ok"


def test_the_wearer_has_no_direction(images):
    truth = Path("scenes/a/truth.json")
    truth.write_text(json.dumps(json.loads(truth.read_text()) | {"wearer": 2}))
    scored(images)
    Path("theirs/a/tracks.csv").write_text(tracks())
    assert scored().values["azimuth_error_deg"] == pytest.approx(2)


def test_a_lone_stem_is_a_target_with_the_count_and_a_miscount_without(images):
    assert scored(images[:1]).scored_on == "talker 1 (best fit)"
    score = scored(count=False, metrics=[*METRICS, "cues"])
    assert score.order == (0, None) and not score.failed_metrics
    assert (score.values["counted_right_pct"], score.values["count_error"]) == (0, 1)
    assert score.values["wrong_stem_pct"] == pytest.approx(100 / 3)


def test_a_split_talker_is_a_spare_stem_and_a_silent_stem_is_none(images):
    early = np.arange(48000) < 8000
    score = scored([0 * images[0], images[0] * early, images[1], images[0] * ~early], count=False)
    assert score.order == (3, 2) and score.values["count_error"] == 1
    assert score.values["wrong_stem_pct"] == pytest.approx(100 / 6)


def test_finding_nobody_gains_nothing(images):
    values = scored(methods=[lambda mixture: []], stems={}, count=False).values
    assert (values["si_sdr_gain_db"], values["count_error"]) == (0, 2)
    assert values["wrong_stem_pct"] == values["diarisation_error_pct"] == 100


def test_the_count_is_withheld_only_from_those_that_can_do_without(images, run_casa, rows):
    def optional(mixture, rate, voices=3):
        return [mixture] * voices

    def needy(mixture, rate, voices):
        return [mixture] * voices

    for count, told, errors in [(True, "talkers", None), (False, "nothing", 1)]:
        first, second = compare_methods(
            "scenes", "out", methods=[optional, needy], metrics=["counting"], count=count
        ).scores
        assert (first.told, first.values.get("count_error")) == (told, errors)
        assert second.told == "talkers" and "count_error" not in second.values


@pytest.mark.slow
def test_a_method_for_separate_counts_and_the_page_shows_a_missing_stem(
    images, monkeypatch, run_casa, rows
):
    from casa.compare.summary_page import render_page

    def lone(signal, settings):
        stft, names = casa.Stft(512, 128), ("voice_1", "voice_2")[: settings.voices or 1]
        power = np.abs(stft.analyse(signal.read(0, signal.n_samples)))[: len(names)] ** 4
        yield casa.SourceEstimate(0, signal.n_samples, stft, names, power)

    monkeypatch.setattr("casa.methods.registry._registered", {})
    monkeypatch.setattr("casa.compare.comparison.render_page", render_page)
    casa.register_method("Lone", lone)
    command = ("compare", "scenes", "-o", "out", "--metric=counting", "--method=lone")
    assert "Counted right" in run_casa(*command, "--method=LONE-no-count").out
    assert [row["count_error"] for row in rows().values()] == ["", "1.0000"]
    assert Path("out/report.html").read_text().count("no stem") == 1
    assert run_casa(*command, "--no-count").status == 0
    assert rows()["a", "lone"]["counted_right_pct"] == "0.0000"
