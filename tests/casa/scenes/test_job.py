import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import correlate

from casa.audio.reading import read_audio
from casa.audio.writing import write_audio
from casa.compare.scene_folders import open_scene
from casa.errors import InputError
from casa.models.heads import load_head

TALKER = '[[talker]]\nspeech = "speech/anna-1.wav"\nazimuth_deg = 30\n'
ANYONE = '[[talker]]\nspeech = "speech"\nazimuth_deg = {min = -60, max = 60}\n'
WEARER = '[[talker]]\nspeech = "speech/anna-1.wav"\nwearer = true\n'
TALKING = "duration_s = 2\n[conversation]\n"
EXAMPLES = sorted((Path(__file__).parents[3] / "examples").glob("*.toml"))


def sound(folder, name):
    return read_audio(folder / f"{name}.wav")[0]


def truth(folder):
    return json.loads((folder / "truth.json").read_text())


def level_db(samples):
    return 10 * np.log10(np.mean(samples**2))


def content(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_levels_times_and_paths_are_as_described(render):
    second = 'speech = "speech/bjørn [b]-1.wav"\nlevel_db = -40\nstart_s = 1\nstop_s = 2\n'
    (out,) = render(f"{TALKER}[[talker]]\n{second}azimuth_deg = [-170, -190]\nelevation_deg = 10")
    first, second = sound(out, "image_1"), sound(out, "image_2")
    assert first.shape == (2, 48000)
    assert np.allclose(sound(out, "mix"), first + second, atol=1e-7)
    assert level_db(first) == pytest.approx(-30, abs=0.01)
    assert level_db(first[0]) > level_db(first[1]) + 3
    assert level_db(second[:, 16000:32000]) == pytest.approx(-40, abs=0.01)
    assert np.abs(second[:, :15800]).max() + np.abs(second[:, 32400:]).max() < 1e-5
    known = truth(out)
    assert known["time_s"][12] == 1.2 and known["azimuth"][1][::12] == [-170, -174, 170]
    assert set(known["azimuth"][0]) == {30} and set(known["elevation"][1]) == {10}


def test_no_clip_is_part_of_the_scene(render):
    talker = '[[talker]]\nspeech = "speech/anna-1.wav"\n'
    noise = '[noise]\nsound = "speech/anna-2.wav"\nclip_s = 1\nlevel_db = -33'
    (out,) = render(f"channels = 1\nduration_s = 6\n{talker}clip_s = 1\n{talker}{noise}")
    mix = sound(out, "mix")[0]
    for name, level in (("clip_1", -30), ("noise_clip", -33)):
        clip = sound(out, name)[0]
        assert len(clip) == 16000 and level_db(clip) == pytest.approx(level, abs=0.3)
        assert np.abs(correlate(mix, clip)).max() < 0.2 * clip @ clip
    assert level_db(mix[40000:]) == pytest.approx(-33, abs=0.3)
    assert not (out / "clip_2.wav").exists() and "azimuth" not in truth(out)


def test_a_set_is_seeded_and_keeps_talkers_apart(render):
    text = f"duration_s = 0.5\nmin_separation_deg = 50\n{ANYONE}{ANYONE}"
    scenes = render("count = 6\n" + text)
    assert [scene.name for scene in scenes] == [f"set-{n}" for n in range(6)]
    azimuths = np.array([truth(scene)["azimuth"] for scene in scenes])[..., 0]
    assert np.abs(np.diff(azimuths)).min() >= 50 and len(np.unique(azimuths)) == 12
    for scene in scenes:
        assert sorted(talker["speech"][0] for talker in truth(scene)["talkers"]) == ["a", "b"]
    assert content(render("count = 2\n" + text, "again")[1]) == content(scenes[1])
    assert (
        truth(render("count = 2\n" + text, "other", seed=1)[1])["azimuth"][0][0] != azimuths[1, 0]
    )


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TALKER,
        TALKER.replace("\n", "\r\n"),
        TALKER.replace("\n", "\r"),
        TALKER.replace('"speech/anna-1.wav"', r"'speech\anna-1.wav'"),
        TALKER.replace("[[talker]]", "[talker]").strip(),
    ],
)
def test_files_as_editors_save_them(render, saved):
    assert content(render(saved)[0]) == content(render(TALKER, "clean")[0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "talker: give 1 to 8"),
        (TALKER + TALKER + "levl_db = 3", r"talker\[2\].levl_db: unknown key.*level_db"),
        (TALKER + "seed = 3", r"talker\[1\].seed: this key belongs at the top"),
        (TALKER + "level_db = 65", "level_db: must lie between -150 and 0"),
        (TALKER + "level_db = nan", "level_db: must lie between"),
        (TALKER + 'level_db = "-30"', "level_db: must be a number"),
        (TALKER + "level_db = {min = -1, max = -9}", "level_db: min"),
        (TALKER + "level_db = [-9, -1]", "level_db: must be a number, {min"),
        (TALKER + "level_db = -3,5", "line 4.*level_db = -3,5"),
        (TALKER + "elevation_deg = -80", "elevation_deg: the head or room was not measured"),
        (TALKER + "time_s = [1, 1]", "time_s: each time"),
        (TALKER + "time_s = [1, 2]\nelevation_deg = [1, 2, 3]", "time_s: has 2"),
        (TALKER + "clip_s = 3", "clip_s: .* ends within"),
        (TALKER + "[noise]\nlevel_db = -3", "noise.sound: missing"),
        ("duration_s = 1\n" + TALKER + "start_s = 2", "start_s: 2 leaves no time"),
        ("duration_s = 1e9\n" + TALKER, "duration_s: must lie"),
        (TALKER + "away_s = [1, 2]", "away_s: has no meaning without a .conversation"),
        (TALKER + "distance_m = 2", "distance_m: has no meaning without a .shoebox"),
        (TALKER + "wearer = true", "azimuth_deg: has no meaning for the wearer"),
        (TALKER + 'wearer = "yes"', "wearer: must be true or false"),
        (WEARER + WEARER, r"talker\[2\].wearer: only one"),
        (TALKER + "[conversation]", "duration_s: missing"),
        (TALKING + "turn = 3\n" + TALKER, "conversation.turn: unknown key.*turn_s"),
        (TALKING + "overlap = 20\n" + TALKER, "overlap: must lie between 0 and 1"),
        (TALKING + TALKER + "away_s = [2, 1]", "away_s: give rising times"),
        (TALKING + TALKER + "away_s = [[1, 2], 3]", "away_s: must be a number"),
        (TALKING + TALKER + "away_s = [0, 9]", "speech: this talker never gets a turn"),
        (TALKER + "[listener]\nfollow = 1\nyaw_deg = 3", "follow: give either"),
        (TALKER + "[listener]\ndelay_s = 1", "delay_s: has no meaning without follow"),
        (TALKER + "[listener]\ntime_s = [1, 2]", "listener.time_s: has 2"),
        (TALKER + "[shoebox]\nsize_m = [4, 4]", "size_m: give the length"),
        (TALKER + "[shoebox]\nsize_m = [2, 2, 2]", "distance_m: 1.5 m .* outside the room"),
        (TALKER + "[shoebox]\nsize_m = [4, 4, 2]\nlistener_m = [1, 1, 3]", "listener_m: the"),
        ("count = 1.5\n" + TALKER, "count: must be a whole"),
        ('name = "../up"\n' + TALKER, "name: must be"),
        ("channels = 1\n" + TALKER, "azimuth_deg: has no meaning"),
        ('head = "set.toml"\n' + TALKER, "head: .*neither a SOFA"),
        ('room = "speech"\n' + TALKER, "room: .*no WAV files with names"),
        ("min_separation_deg = 9\n" + TALKER + TALKER, "min_separation_deg: the talkers cannot"),
        (TALKER.replace("anna", "nobody"), "speech: there is no .*nobody"),
        (TALKER.replace("speech/anna-1.wav", "set.toml"), "speech: .*not WAV"),
        (TALKER.replace("speech/anna", r"speech\tom"), "speech: .*Write paths with /"),
        (TALKER.replace("azimuth_deg = 30", ""), "azimuth_deg: missing"),
        (TALKER.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named_by_its_key(render, tmp_path, monkeypatch, text, message):
    monkeypatch.setattr("casa.scenes.seating._ATTEMPTS", 5)
    with pytest.raises(InputError, match=message):
        render(text)
    assert not (tmp_path / "out").exists()


def test_a_rerun_replaces_only_what_was_rendered(render):
    (out,) = render(TALKER + TALKER)
    (out / "notes.txt").write_text("mine")
    render(TALKER)
    assert sorted(content(out)) == [
        "image_1.wav",
        "mix.wav",
        "notes.txt",
        "truth.json",
        "turns.rttm",
    ]
    render("count = 3\n" + TALKER, "set")
    (first,) = render("count = 1\n" + TALKER, "set")
    assert list(first.parent.iterdir()) == [first]


def test_a_user_s_own_recording_is_never_replaced(render, tmp_path):
    for folder, text in (("own", TALKER), ("many/set-0", "count = 1\n" + TALKER)):
        write_audio(tmp_path / folder / "mix.wav", np.ones(9), 8000)
        before = content(tmp_path / folder)
        with pytest.raises(InputError, match="in the way"):
            render(text, folder.split("/")[0])
        assert content(tmp_path / folder) == before
    render(TALKER)
    with pytest.raises(InputError, match="overwrite the input"):
        render(TALKER.replace("speech/anna-1", "out/image_1"))


@pytest.mark.parametrize("name", ["image_1.wav", "truth.json", "turns.rttm"])
@pytest.mark.parametrize("text", [TALKER, "count = 2\n" + TALKER])
def test_a_file_that_was_edited_takes_force(render, text, name):
    folder = render("duration_s = 0.3\n" + text)[-1]
    edited = (folder / name).read_bytes().replace(b'"set"', b'"easy"') + b" "
    (folder / name).write_bytes(edited)
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=f"{name} is in the way.*--force"):
        render("duration_s = 0.4\n" + text)
    assert (folder / name).read_bytes() == edited
    for force in (True, False):
        render("duration_s = 0.4\n" + text, force=force)
        assert sound(folder, "image_1").shape == (2, 6400)
        assert (folder / "notes.txt").read_text() == "mine"


def test_a_scene_of_the_first_release_is_replaced(render):
    (out,) = render(TALKER + TALKER)
    known = {key: value for key, value in truth(out).items() if key not in ("files", "checksum")}
    (out / "truth.json").write_text(json.dumps(known))
    (out / "turns.rttm").unlink()
    assert "image_2.wav" not in content(render(TALKER)[0])


def test_a_scene_over_full_scale_gets_a_warning_whose_cure_works(render, caplog):
    render(TALKER + "level_db = -3")
    cure_db = int(re.search(r"over full scale.*level_db by (\d+)", caplog.text)[1])
    caplog.clear()
    (out,) = render(TALKER + f"level_db = {-3 - cure_db}")
    assert not caplog.text and 0.88 < np.abs(sound(out, "mix")).max() <= 1


@pytest.mark.slow
def test_a_scene_takes_its_head_along(render, tmp_path, shared_data):
    head = shutil.copy(shared_data / "data/hrtf/cipic_subject_008.sofa", tmp_path / "ears.sofa")
    (out,) = render(f'head = "ears.sofa"\n{TALKER}')
    assert str(tmp_path) not in (out / "truth.json").read_text()
    head.unlink()
    moved = out.rename(tmp_path / "moved")
    assert load_head(open_scene(moved).head).azimuth_deg.size == 1250


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_the_examples_render(run_casa, tmp_path, example):
    # A meeting's 20 minutes are cut to one.
    short = re.sub(r"\b(1200|420|600|780)\b", lambda s: str(int(s[0]) // 20), example.read_text())
    (tmp_path / example.name).write_text(short)
    run = run_casa("scene", tmp_path / example.name, "-o", tmp_path / "out")
    assert run.status == 0 and not run.err
    assert level_db(read_audio(next(tmp_path.rglob("mix.wav")))[0]) > -37


@pytest.mark.slow
def test_published_heads_and_rooms(render, shared_data):
    data, right = shared_data / "data", TALKER.replace("30", "-43")
    rooms = f"room = ['{data}/rooms/*Room_A*', '{data}/rooms/surrey_room_C']\n"
    for scene in render(f"count = 2\n{rooms}{right}"):
        assert set(truth(scene)["azimuth"][0]) == {-45} and truth(scene)["head"] is None
        assert np.diff([level_db(ear) for ear in sound(scene, "mix")]) > 3
    with pytest.raises(InputError, match="azimuth_deg: the head or room was not measured"):
        render(f"count = 2\n{rooms}{TALKER}")
    head = data / "hrtf/mirrored_cipic_subject_003.sofa"
    (scene,) = render(f"head = '{head}'\n{right}", "head")
    assert (scene / truth(scene)["head"]).read_bytes() == head.read_bytes()
    assert np.diff([level_db(ear) for ear in sound(scene, "mix")]) > 3
