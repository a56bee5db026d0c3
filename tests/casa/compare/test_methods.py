"""What each kind of method is told, how it scores, and what happens when it fails."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

import casa
from casa import write_audio
from casa.compare.comparison import compare_methods

pytestmark = pytest.mark.usefixtures("no_page")

UNMIX = """
import numpy as np

def unmix(x, fs, count):
    pans = np.array([[1, 0.3], [0.4, 1]])
    return pans[:, :, None] * np.linalg.solve(pans.T, x)[:, None]

def crash(x):
    import os
    os.kill(os.getpid(), 9)
"""


def compare(methods, metrics=(), **options):
    return compare_methods("scenes", "out", methods=methods, metrics=metrics, **options)


@pytest.mark.slow
def test_the_command_scores_peers_and_marks_what_does_not_apply(make_scene, run_casa, rows):
    pytest.importorskip("pyroomacoustics"), pytest.importorskip("pystoi")
    make_scene("pair", kind="panned")
    make_scene("mono", pans=[[1], [0.7]])
    peers = ["auxiva", "auxiva-blocks", "ilrma", "fastmnmf2"]
    methods = [f"--method={name}" for name in (*peers, "oracle", "mixture")]
    run = run_casa("compare", "scenes", "-o", "out", "--metric=stoi", "--metric=cues", *methods)
    table = rows()
    assert run.status == 0 and "true images" in run.out and "95% confidence" in run.out
    for method in (*peers, "oracle"):
        row = table["pair", method]
        assert float(row["si_sdr_gain_db"]) > 5 and float(row["stoi_gain"]) > 0, method
        assert float(row["ild_error_db"]) < float(table["pair", "mixture"]["ild_error_db"])
    assert float(table["pair", "mixture"]["si_sdr_gain_db"]) == 0
    assert table["mono", "ilrma"]["status"] == "not applicable"
    assert (table["mono", "oracle"]["status"], table["mono", "oracle"]["itd_error_us"]) == (
        "ok",
        "",
    )


@pytest.mark.slow
def test_peers_fail_on_silence_and_identical_channels_and_the_run_goes_on(make_scene):
    pytest.importorskip("pyroomacoustics")
    make_scene("good")
    write_audio("scenes/same/mix.wav", make_scene("same", pans=[[1, 1], [1, 1]]).sum(0), 16000)
    write_audio("scenes/silent/mix.wav", 0 * make_scene("silent")[0], 16000)
    result = compare(["auxiva", "mixture"])
    assert [score.status for score in result.of("auxiva")] == ["ok", "failed", "failed"]
    assert (result.mean("auxiva").scored, result.mean("auxiva").failed) == (1, 2)
    assert "(1/3, 2 failed)" in Path("out/summary.md").read_text()


def test_a_function_gets_what_it_names_and_the_table_says_so(make_scene, speech):
    make_scene("a", clips=True, head="ears.sofa")
    seen = {}

    def curious(mixture, rate, voices, *, head, clips, noise_clip, seed):
        seen.update(locals())
        return [mixture.T] * voices

    result = compare([curious, lambda mixture: [mixture] * 2], seed=7)
    assert [s.told for s in result.scores] == [
        "talkers, head, noise clip, enrolment clips",
        "nothing",
    ]
    assert (seen["rate"], seen["voices"], seen["seed"]) == (16000, 2, 7)
    assert seen["head"] == Path("scenes/a/ears.sofa").resolve()
    np.testing.assert_allclose(seen["clips"][1][1], speech[1, 24000:], atol=1e-7)
    assert result.mean("curious").value == 0


@pytest.mark.parametrize(
    ("method", "cause"),
    [
        (lambda x: 1 / 0, "ZeroDivisionError"),
        (lambda x: sys.exit("stop"), "SystemExit: stop"),
        (lambda x: None, "TypeError"),
        (lambda x: [], "0 stem(s) for 2"),
        (lambda x: [x, x * np.nan], "NaN"),
        (lambda x: [x, 0 * x], "silent"),
        (lambda x: [x, x[0]], "Make them alike"),
        (lambda x: [x[[0, 1, 1]]] * 2, "(3, 24000)"),
        (lambda x: [x[:, :999]] * 2, "(2, 999)"),
    ],
)
def test_a_faulty_method_is_recorded(make_scene, rows, method, cause):
    make_scene("a")
    compare({"faulty": method, "plain": "mixture"})
    row = rows()["a", "faulty"]
    assert (row["status"], row["si_sdr_gain_db"]) == ("failed", "") and cause in row["note"]
    assert rows()["a", "plain"]["status"] == "ok"


@pytest.mark.slow
def test_a_failed_metric_leaves_the_others_and_is_counted(make_scene, rows):
    pytest.importorskip("pystoi")
    make_scene("whole")
    images = make_scene("brief")[..., 8000:11000]
    for name, audio in {"mix": images.sum(0), "image_1": images[0], "image_2": images[1]}.items():
        write_audio(f"scenes/brief/{name}.wav", audio, 16000)
    result = compare(["oracle"], ["stoi"])
    row = rows()["brief", "oracle"]
    assert (row["failed_metrics"], row["stoi"]) == ("stoi", "") and float(row["si_sdr_gain_db"]) > 0
    assert (result.mean("oracle", "stoi").failed, result.mean("oracle").failed) == (1, 0)
    assert result.methods == ["oracle"] and float(rows()["whole", "oracle"]["stoi_gain"]) > 0


@pytest.mark.slow
def test_functions_from_a_file_and_an_entry_point_even_one_that_crashes(make_scene, monkeypatch):
    make_scene("a")
    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text("[casa.methods]\nEP = packed:unmix\n")
    Path("site/packed.py").write_text(UNMIX)
    Path("loose.py").write_text(UNMIX)
    monkeypatch.syspath_prepend(Path("site").resolve())
    result = compare(["loose:crash", "mine=loose.py:unmix", "ep"])
    assert "crashed" in result.scores[0].note
    assert result.mean("mine").value == result.mean("ep").value > 50
    Path("loose.py").write_text(UNMIX.replace("0.3]", "0.25]"))
    assert compare(["mine=loose.py:unmix"]).mean("mine").value < 50


@pytest.mark.slow
def test_a_method_for_separate_gets_the_talkers_and_is_scored_on_its_tracks(make_scene):
    make_scene("a", time_s=[0.5, 1], azimuth=[[30, 30], [-20, -20]], elevation=[[0, 0], [0, 0]])

    def by_side(signal, settings):
        stft, ones = casa.Stft(512, 128), np.ones((settings.voices, 1))
        power = np.abs(stft.analyse(signal.read(0, signal.n_samples)))[::-1] ** 4
        tracks = casa.Tracks(np.zeros(1), np.array([[-22], [34]]), *[ones] * 5)
        names = ("voice_1", "voice_2")
        yield casa.SourceEstimate(0, signal.n_samples, stft, names, power, tracks=tracks)

    (score,) = compare([by_side], ["directions"]).scores
    assert score.order == (1, 0) and score.values["si_sdr_gain_db"] > 3
    assert (score.values["azimuth_error_deg"], score.values["elevation_error_deg"]) == (3, 1)


@pytest.mark.slow
def test_stems_of_another_program_in_its_own_format(make_scene, run_casa, rows):
    images = make_scene("a")
    make_scene("b")
    Path("theirs/a").mkdir(parents=True)
    for name, audio in {"s1": images[1], "s2": images[0], "mixture": images.sum(0)}.items():
        soundfile.write(f"theirs/a/{name}.flac", soxr.resample(audio.T, 16000, 48000)[:-90], 48000)
    Path("theirs/a/seconds.txt").write_text("2.5\r\n")
    run = run_casa(
        "compare", "scenes", "-o", "out", "--stems=x=theirs", "--method=mixture", "--metric=cues"
    )
    found, missing = rows()["a", "x"], rows()["b", "x"]
    assert float(found["si_sdr_gain_db"]) > 20 and float(found["run_time_s"]) == 2.5
    assert missing["status"] == "failed" and "no stems" in run.out


@pytest.mark.slow
def test_scores_agree_with_the_referee(shared_data):
    def referee(script, *args):
        command = [sys.executable, shared_data / "referee" / script, *args]
        subprocess.run(command, check=True, capture_output=True)

    referee("scenes.py", "scenes", "--count", "1", "--only", "crossing2")
    compare(["oracle"])
    time_s = np.arange(0, 10, 0.016)
    lines = [f"{t},{k},{(8 * t - 30) * (2 * k - 3)},{t}\n" for t in time_s for k in (1, 2)]
    header = "time_s,voice,azimuth_deg,elevation_deg\n"
    Path("out/runs").rename("results")
    Path("results/oracle/crossing2-0/tracks.csv").write_text(header + "".join(lines))
    stems = {"x": "results/oracle"}
    (score,) = compare_methods(
        "scenes", "new", methods=[], stems=stems, metrics=["directions"]
    ).scores
    referee("score.py", "scenes", "results", "--json", "theirs.json")
    theirs = {
        k: v["oracle"]["crossing2"][0]
        for k, v in json.loads(Path("theirs.json").read_text()).items()
    }
    assert score.values["si_sdr_gain_db"] == pytest.approx(theirs["SI-SDR gain, dB"], abs=1e-3)
    for angle in ("azimuth", "elevation", "left-right"):
        ours = score.values[f"{angle.replace('-', '_')}_error_deg"]
        assert ours == pytest.approx(theirs[f"{angle} error, degrees"], abs=0.02)


@pytest.mark.slow
def test_our_methods_are_told_what_the_scene_has(make_scene):
    make_scene("enrolled", pans=[[1], [1]], clips=True)
    make_scene("unknown")
    result = compare(["smc", "vmp", "scale-sum", "algonquin"])
    ends = {(score.scene, score.method): score.note or score.told for score in result.scores}
    assert ends["enrolled", "smc"] == "The scene has 1 channel(s); it takes two."
    assert ends["unknown", "smc"] == ends["unknown", "vmp"] == "talkers"
    assert ends["unknown", "scale-sum"] == ends["unknown", "algonquin"] == "nothing"
    for method in ("vmp", "scale-sum", "algonquin"):
        assert ends["enrolled", method] == "talkers, noise clip, enrolment clips"


@pytest.mark.slow
def test_enrolment_clips_reach_a_method_as_sources(make_scene, speech):
    make_scene("a", pans=[[1], [1]], clips=True)
    seen = []
    compare([lambda signal, settings: seen.append(settings) or iter(())])
    assert seen[0].voices == 0 and list(seen[0].sources) == ["talker1", "talker2", "noise"]
    clip = seen[0].sources["talker2"].read(0, 24000)[0]
    assert np.corrcoef(clip, speech[1, 24000:])[0, 1] > 0.99


@pytest.mark.slow
def test_a_missing_head_fails_and_is_not_replaced(make_scene):
    make_scene("a", head="/home/anna/gone.sofa")
    with_head, without = compare(["SMC", "Smc-No-Head"]).scores
    assert with_head.status == "failed" and "gone.sofa" in with_head.note
    assert "anna" not in with_head.note and str(Path.cwd()) not in with_head.note
    assert (without.status, without.told) == ("ok", "talkers")
