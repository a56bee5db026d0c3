import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest

import casa
from casa.scenes.sounds import SPEECH_FILES
from casa.sources.files import BUILT_IN_SPEECH

HEAD = 'format = "casa profile"\nformat_version = 1\n'
ZOE = f"Zoë B.C={BUILT_IN_SPEECH}"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_profile_is_made_moved_and_shown(run_casa):
    options = ("--gain", "Zoë B.C=4.5", "--gain", "own=-inf", "--audiogram", "250:20,4000:60")
    assert run_casa("profile", "a/me.toml", "--person", ZOE, *options, "--level", 110).status == 0
    shutil.move("a", "b")
    profile = casa.load_profile("b/me.toml")
    assert profile.gains == {"own": -np.inf, "Zoë B.C": 4.5}
    assert profile.hearing == casa.Amplification(
        casa.Audiogram((250, 4000), (20, 60), (20, 60)), 1, 110
    )
    assert casa.load_source(profile.people["Zoë B.C"]).spectral.is_talker
    shown = " ".join(run_casa("profile", "b/me.toml").out.split())
    assert "Person Zoë B.C +4.5 dB Gain of own muted" in shown and "110 dB SPL" in shown


def test_a_change_keeps_comments_and_earlier_models(run_casa):
    Path("me.toml").write_text(f"# Mine\n{HEAD}[gains]\nfront = 3  # for dinners\nothers = -6\n")
    run_casa("profile", "me.toml", "--person", ZOE, "--gain", "Zoë B.C=2", "--compression", 2)
    earlier = casa.load_profile("me.toml").people["Zoë B.C"]
    changes = ("--gain", "front=5", "--remove", "others", "--remove", "compression")
    assert run_casa("profile", "me.toml", "--person", ZOE, *changes).status == 0
    profile, text = casa.load_profile("me.toml"), Path("me.toml").read_text("utf-8")
    assert profile.gains == {"front": 5, "Zoë B.C": 2} and not profile.hearing.amplifies
    assert text.startswith("# Mine") and "front = 5  # for dinners" in text
    assert "stays" in run_casa("profile", "me.toml", "--remove", "Zoë B.C").err
    assert earlier.exists() and earlier != profile.people["Zoë B.C"]
    assert casa.load_profile("me.toml").gains == {"front": 5}


def test_a_profile_that_was_edited_on_another_system_is_read_and_changed():
    name = unicodedata.normalize("NFD", "Zoë")
    text = f"{HEAD}[people.'{name}']\nmodel = 'models\\z.h5'\ngain_db = -3\n"
    Path("me.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert casa.load_profile("me.toml").people == {"Zoë": Path("models/z.h5").resolve()}
    assert casa.edit_profile("me.toml", gains={"Zoë": 1}).gains == {"Zoë": 1}


@pytest.mark.slow
def test_clips_become_models_of_their_kind():
    speech, rate = casa.read_audio(SPEECH_FILES[0])
    hiss = np.random.default_rng(0).normal(size=rate)
    casa.write_audio("anna.wav", speech[:, : 2 * rate], rate)
    profile = casa.edit_profile(
        "me.toml", people={"anna": "anna.wav"}, sounds={"fan": (hiss, rate)}
    )
    assert [casa.load_source(m).spectral.is_talker for m in profile.models.values()] == [
        True,
        False,
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[tool]\n", "not a casa profile"),
        (HEAD.replace("1", "2"), "Upgrade casa"),
        (HEAD + "[gains]\nfront = 3,5\n", "line 4"),
        (HEAD + "[gain]\nfront = 3\n", "has 'gain'"),
        (HEAD + "[gains]\nvoice_1 = 3\n", "takes only own, front"),
        (HEAD + "[gains]\nfront = 'loud'\n", "one number of dB"),
        (HEAD + "[people]\nanna = 3\n", "should be a table"),
        (HEAD + "[people.anna]\ngain_db = 3\n", "model = "),
        (HEAD + "[people.a]\nmodel = 'a'\n[sounds.A]\nmodel = 'a'\n", "taken"),
        (HEAD + "[hearing]\nfrequency_hz = [250, 500]\n", "needs all of"),
        (HEAD + "[hearing]\ncompression = true\n", "from 1 to 4"),
    ],
)
def test_a_faulty_profile_is_explained_and_left_alone(run_casa, text, cause):
    Path("me.toml").write_text(text)
    for options in ([], ["--gain", "front=1"]):
        error = run_casa("profile", "me.toml", *options).error
        assert cause in error and "me.toml" in error
    assert Path("me.toml").read_text() == text
    assert casa.edit_profile("me.toml", gains={"front": 1}, force=True).gains == {"front": 1}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--gain", "voice_1=3"], "no 'voice_1'"),
        (["--remove", "ben"], "no 'ben'"),
        (["--person", f"front={BUILT_IN_SPEECH}"], "taken by a role"),
        (["--person", f"../up={BUILT_IN_SPEECH}"], "file name"),
        (["--sound", f"fan={BUILT_IN_SPEECH}"], "--person"),
        (["--person", ZOE, "--sound", "fan=nope.wav"], "nope.wav"),
    ],
)
def test_a_change_that_fails_changes_nothing(run_casa, options, cause):
    casa.edit_profile("me.toml", gains={"front": 1})
    before = files()
    assert cause in run_casa("profile", "me.toml", "--gain", "front=2", *options).error
    assert files() == before and not Path("me-models").exists()
