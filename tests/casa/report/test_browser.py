"""The page in Chromium and Firefox, opened from disk, with a tap on the sound that it plays."""

import os
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

import casa
from casa.estimate.turns import find_turns
from casa.report import preview
from casa.separation.turn_files import write_turns

webdriver = pytest.importorskip("selenium.webdriver")
from selenium.webdriver import ActionChains, Keys  # noqa: E402
from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

pytestmark = pytest.mark.slow

RATE, TAP = 16000, 8192
TIME_S = np.arange(12 * RATE) / RATE
LOW, HIGH = (np.tile(0.01 * np.sin(2 * np.pi * hz * TIME_S), (2, 1)) for hz in (250, 2000))
LEAK = 0.003 * np.random.default_rng(0).normal(size=LOW.shape)  # cancels only if stems are in step
STEMS = {"voice_1": LOW, "voice_2": HIGH + LEAK, "background": -LEAK}


def chromium(program, driver, downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    options.add_experimental_option("prefs", {"download.default_directory": downloads})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync mute-audio window-size=1280,1000"
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in flags.split() + ["no-sandbox"] * root:
        options.add_argument(f"--{flag}")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


@contextmanager
def firefox(program, driver, downloads):
    """It plays only if there is a sound card, so it gets a sound server of its own."""
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    for flag in ("--headless", "--width=1280", "--height=1000"):
        options.add_argument(flag)
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", downloads)
    options.set_preference("browser.download.alwaysOpenPanel", False)
    socket = f"{downloads}/sound"
    private = {"PULSE_RUNTIME_PATH": downloads, "PULSE_STATE_PATH": downloads}
    env = os.environ | private | {"PULSE_SERVER": f"unix:{socket}"}
    modules = ["null-sink", f"native-protocol-unix auth-anonymous=1 socket={socket}"]
    command = ["pulseaudio", "-n", "--exit-idle-time=-1", "--high-priority=no", "--realtime=no"]
    with subprocess.Popen([*command, *(f"--load=module-{m}" for m in modules)], env=env) as server:
        try:
            WebDriverWait(socket, 30, 0.05).until(os.path.exists)
            with webdriver.Firefox(options, webdriver.FirefoxService(driver, env=env)) as running:
                yield running
        finally:
            server.terminate()


BROWSERS = {
    "chromium": (chromium, "chromium", "chromedriver"),
    "firefox": (firefox, "firefox-esr", "geckodriver", "pulseaudio"),
}


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, tmp_path_factory):
    (start, *programs), downloads = BROWSERS[request.param], tmp_path_factory.mktemp("saved")
    if not all(paths := [*map(shutil.which, programs)]):
        pytest.skip(f"{', '.join(programs)} are not all on the PATH")
    with start(*paths[:2], str(downloads)) as running:
        running.downloads = downloads
        yield running


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get("about:blank")
        self.errors()
        browser.get(path.as_uri())

    def run(self, script, *arguments):
        """Firefox's driver sees the page's constants only once they are on the window."""
        share = """if (!window.shared) document.head.append(Object.assign(
            document.createElement("script"),
            {text: "Object.assign(window, {player, pieces, byId, placeAt, shared: true})"}));"""
        return self.browser.execute_script(share + script, *arguments)

    def errors(self):
        """Those since the last call. Only Chromium's driver keeps them."""
        return self.browser.get_log("browser") if self.browser.name == "chrome" else []

    def solo(self, digit):
        keys = ActionChains(self.browser).key_down(Keys.SHIFT).send_keys(digit)
        keys.key_up(Keys.SHIFT).perform()

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def wait(self, condition):
        WebDriverWait(self.browser, 60, 0.02).until(lambda _: self.run(f"return {condition}"))

    def listen(self, until_s=None):
        """The half second that was played up to `until_s`, or else up to a moment from now."""
        self.run(
            f"window.tap ??= new AnalyserNode(player.context, {{fftSize: {4 * TAP}}});"
            "player.faders.forEach((fader) => fader.connect(tap));"
        )
        until_s = until_s or self.run("return player.position") + 0.8
        samples, late_s = self.browser.execute_async_script(
            """const [until, done] = arguments, samples = new Float32Array(tap.fftSize);
            (function poll() {
              if (player.position < until) return setTimeout(poll, 5);
              tap.getFloatTimeDomainData(samples);
              done([Array.from(samples), player.position - until]);
            })();""",
            until_s,
        )
        return np.array(samples)[: len(samples) - int(late_s * RATE)][-TAP:]

    @property
    def command(self):
        return shlex.split(self.find("#command").get_property("textContent"))


def tones_db(samples):
    """The levels of the low tone, the high tone and all else."""
    power = np.abs(np.fft.rfft(samples)) ** 2
    low, high = power[250 * TAP // RATE], power[2000 * TAP // RATE]
    return 10 * np.log10(np.array([low, high, power.sum() - low - high]) + 1e-9)


@pytest.mark.parametrize("embedded_bytes", [10**8, 0], ids=["embedded", "beside"])
def test_stems_play_in_step_across_pieces(browser, report, monkeypatch, embedded_bytes):
    monkeypatch.setattr(preview, "MAX_EMBEDDED_BYTES", embedded_bytes)
    page = Page(browser, report(STEMS))
    page.run("player.seek(8.7)")
    page.find("#play").click()
    low, high, rest = tones_db(page.listen(until_s=10.25))
    assert low == pytest.approx(high, abs=0.01) and low > 40 and rest < low - 60
    page.wait("!player.playing")
    assert page.find("#clock").text == "0:12.0 / 0:12.0"
    assert page.errors() == []


def test_the_keyboard_boosts_cuts_mutes_and_solos_the_sound(browser, report, tracks):
    path = report(STEMS, tracks=tracks)
    page = Page(browser, path)
    page.press(Keys.SPACE)
    plain = tones_db(page.listen())
    page.find("[aria-label='Gain of voice_2']").send_keys(Keys.LEFT * 20)
    page.find("[aria-label='Gain of voice_1']").send_keys(Keys.RIGHT * 12)
    assert np.allclose((tones_db(page.listen()) - plain)[:2], [6, -10], atol=0.2)
    gains = ["--gain", "voice_1=6", "--gain", "voice_2=-10"]
    output = "a_voice_1+6dB_voice_2-10dB.wav"
    assert page.command == ["casa", "remix", str(path.parent), *gains, "-o", output]
    page.press("1")
    assert tones_db(page.listen())[0] < plain[0] - 30 and "voice_1=-inf" in page.command
    page.solo("1")
    low, high, rest = tones_db(page.listen())
    assert low == pytest.approx(plain[0] + 6, abs=0.1) and max(high, rest) < low - 60
    page.press("o")
    assert np.allclose(tones_db(page.listen())[:2], plain[:2], atol=0.1)
    page.solo("1")
    assert page.command[3:7] == ["--gain", "voice_1=-inf", "--gain", "voice_2=-10"]


def test_a_great_boost_never_clips(browser, report):
    page = Page(browser, report({"voice_1": LOW * 3e6, "rest": HIGH}, gains_db={"voice_1": 33.3}))
    page.find("#play").click()
    assert 0.9 < np.abs(page.listen()).max() <= 1.0001
    assert "lower" in page.find("#headroom").text and "voice_1=33.3" in page.command


def test_the_pictures_show_the_sound_and_follow_the_position(browser, report, tracks):
    page = Page(browser, report(STEMS, tracks=tracks))
    pixels = """const canvas = document.querySelector(arguments[0]), {width, height} = canvas;
        const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
        return [height, Array.from(data)]"""

    def picture(selector):
        height, values = page.run(pixels, selector)
        return np.reshape(values, (height, -1, 4))

    def centre_of(colour):
        above = picture("#above")
        return np.argwhere((above == [*colour, 255]).all(-1)).mean(0) / above.shape[:2] - 0.5

    page.wait("pieces.held.size == 2")
    page.browser.execute_async_script("setTimeout(arguments[0], 50)")
    lane = picture(".source canvas")[:, 200, :3].sum(1)
    assert 1 - lane.argmax() / len(lane) == pytest.approx(0.16, abs=0.04)  # 250 Hz on the ERB scale
    assert (centre_of([0x2A, 0x7F, 0xDB]) < -0.1).all()  # ahead and to the left
    assert centre_of([0xE8, 0x71, 0x0A])[1] < -0.25
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page.find("#clock").text.startswith("0:10.0")
    down, across = centre_of([0xE8, 0x71, 0x0A])
    assert down > 0.2 and across > 0.15


def test_names_full_of_markup_stay_text(browser, report):
    title = """</title></script><img src=x onerror="document.title='run'"> $facts & é.wav"""
    name, folder = "<!--<script>a'b $(c)", "it's <b> #1 100% `x` é"
    stems = {name: LOW[0], "background": HIGH[0]}
    path = report(stems, folder=folder, title=title, notes=[title], gains_db={name: -np.inf})
    page = Page(browser, path)
    assert page.find("h1").text == page.find(".notes").text == title
    assert browser.title.startswith(title) and page.find(".strip b").text == name
    assert page.command[2:5] == [str(path.parent), "--gain", f"{name}=-inf"]
    assert page.run("return document.images.length") == 0 and page.errors() == []
    windows = "return remixCommand(new URL(arguments[0]), [['a', -3]], 'remix.wav', true)"
    command = page.run(windows, "file:///C:/Anna's%20$work/report.html")
    assert command == "casa remix 'C:/Anna''s $work' --gain a=-3 -o remix.wav"


def test_missing_audio_is_explained_in_sight_until_it_is_back(browser, report, monkeypatch):
    monkeypatch.setattr(preview, "MAX_EMBEDDED_BYTES", 0)
    path = report(STEMS)
    away = path.with_name("report_audio").rename(path.with_name("away"))
    page = Page(browser, path)
    page.run("scrollTo(0, 1e4)")
    page.find("#play").click()
    page.wait("!player.playing")
    assert "Keep the folder report_audio" in page.find("#problem").text
    assert 0 < page.run("return byId('problem').getBoundingClientRect().top") < 200
    away.rename(path.with_name("report_audio"))
    page.find("#play").click()
    page.wait("player.position > 0.1")
    assert page.find("#problem").text == ""


def test_the_sound_of_a_rerun_is_not_played_under_the_old_names(browser, report, monkeypatch):
    monkeypatch.setattr(preview, "MAX_EMBEDDED_BYTES", 0)
    page = Page(browser, report(STEMS))
    page.wait("pieces.held.size == 2")
    report({"voice_1": HIGH, "voice_2": LOW, "background": LEAK})
    page.run("pieces.held.clear()")  # As on reaching a part that was not loaded yet.
    page.find("#play").click()
    page.wait("!player.playing")
    assert "another separation" in page.find("#problem").text


def test_gains_by_role_follow_the_talker(browser, report, tracks):
    azimuth = np.stack([np.where(tracks.time_s < 5, 60, 10), 0 * tracks.time_s - 60])
    gains = {"front": 6, "others": -10, "voice_2": 0}
    page = Page(browser, report(STEMS, tracks=replace(tracks, azimuth_deg=azimuth), gains_db=gains))
    page.find("#play").click()
    for until_s, expected_db in ((0.9, -10), (6.2, 6)):
        low, high, _ = tones_db(page.listen(until_s))
        assert low - high == pytest.approx(expected_db, abs=0.1)
        page.run("player.seek(4.7)")
    assert page.command[4:-2:2] == ["voice_2=0", "front=6", "others=-10"]


def test_choices_are_applied_after_back(browser, report, tracks):
    page = Page(browser, report(STEMS, tracks=tracks))
    page.find("[aria-label='Gain of voice_2']").send_keys(Keys.LEFT * 4)
    page.find(".name").send_keys("Anna")
    page.wait("history.state?.choices[0].label == 'Anna'")
    browser.get("about:blank")
    for go in (browser.back, browser.refresh):
        go()
        assert page.find("[aria-label='Gain of voice_2']").get_property("value") == "-2"
        assert page.run("return player.weights[1] / player.weights[0]") == pytest.approx(10**-0.1)
        assert page.find(".name").get_property("value") == "Anna"


def test_keys_work_after_the_menu_and_a_failed_copy_says_so(browser, report):
    page = Page(browser, report(STEMS))
    page.find("#zoom").send_keys(Keys.UP)
    page.press("2", Keys.RIGHT)
    assert "voice_2=-inf" in page.command and page.find("#clock").text.startswith("0:05")
    assert page.find("#zoom").get_property("value") == "10"
    page.run("navigator.clipboard.writeText = () => Promise.reject(new Error())")
    page.find("#copy").click()
    page.wait("byId('copy').textContent.startsWith('Not copied')")


def test_a_mix_that_would_clip_is_announced(browser, report):
    page = Page(browser, report({"voice_1": 50 * LOW, "voice_2": 0 * LOW}, gains_db={"voice_1": 6}))
    assert page.find("#clipping").text == "" and "not heard" in page.find(".empty").text
    page.find(".gain").send_keys(Keys.RIGHT * 6)
    assert "by up to 3.0 dB" in page.find("#clipping").text


def test_without_a_head_only_left_and_right_are_shown(browser, report, tracks):
    lateral = replace(tracks, all_round=False, lateral_spread_deg=tracks.azimuth_spread_deg)
    page = Page(browser, report(STEMS, tracks=lateral))
    assert not page.find("#elevation").is_displayed()
    assert "not measured" in page.find("#unmeasured").text
    blue = """const {width, height} = byId("above"), [x, y] = placeAt(arguments[0], 70);
        const [r, , b] = byId("above").getContext("2d")
          .getImageData(width / 2 + x, height / 2 + y, 1, 1).data;
        return b - r > 25"""
    page.run("player.seek(8)")
    assert [azimuth for azimuth in range(2, 180, 10) if page.run(blue, azimuth)] == [62, 122]


def test_a_named_talker_is_in_the_turns_and_the_profile(
    browser, report, tracks, run_casa, tmp_path, monkeypatch
):
    from casa.scenes.sounds import SPEECH_FILES

    speech = np.tile(casa.read_audio(SPEECH_FILES[0])[0][:, :RATE], (2, 1))
    stems = {"voice_1": speech, "voice_2": speech / 2, "background": 0 * speech}
    page = Page(browser, report(stems, tracks=tracks, gains_db={"voice_2": -3, "others": -6}))
    page.find(".name").send_keys("front")
    assert "taken" in page.find(".strip .warning").text
    page.find(".name").send_keys(Keys.BACKSPACE * 5, "Zoë O'1", Keys.ENTER)
    page.find(".gain").send_keys(Keys.RIGHT * 4)
    assert "Name voice_2" in page.find("#profile-hint").text

    first, second = find_turns(tracks, 1).values()
    write_turns(tmp_path, "a", {"Zoë O'1": first, "voice_2": second}, 1, ["audacity"])
    for ending in ("rttm", "txt"):
        page.find(f"[data-format={ending}]").click()
        saved, expected = browser.downloads / f"a_turns.{ending}", tmp_path / f"turns.{ending}"
        WebDriverWait(saved, 30, 0.05).until(lambda path: path.exists() and path.stat().st_size)
        assert saved.read_bytes() == expected.read_bytes()

    monkeypatch.chdir(tmp_path)
    assert run_casa(*shlex.split(page.find("#profile-command").text)[1:]).status == 0
    profile = casa.load_profile("profile.toml")
    assert list(profile.people) == ["Zoë O'1"] and profile.gains == {"Zoë O'1": 2, "others": -6}
