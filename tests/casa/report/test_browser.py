"""The page in Chromium, opened from disk, with a tap on what it sends to the loudspeakers."""

import os
import shlex
import shutil

import numpy as np
import pytest

from casa.report import preview

webdriver = pytest.importorskip("selenium.webdriver")
from selenium.webdriver import ActionChains, Keys  # noqa: E402
from selenium.webdriver.support.wait import WebDriverWait  # noqa: E402

pytestmark = pytest.mark.slow

RATE, TAP = 16000, 8192
TIME_S = np.arange(12 * RATE) / RATE
LOW, HIGH = (np.tile(0.01 * np.sin(2 * np.pi * hz * TIME_S), (2, 1)) for hz in (250, 2000))
LEAK = 0.003 * np.random.default_rng(0).normal(size=LOW.shape)  # cancels only if stems are in step
STEMS = {"voice_1": LOW, "voice_2": HIGH + LEAK, "background": -LEAK}


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync mute-audio window-size=1280,1000"
    root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in flags.split() + ["no-sandbox"] * root:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


class Page:
    def __init__(self, browser, path):
        browser.get_log("browser")
        browser.get(path.as_uri())
        self.browser, self.run = browser, browser.execute_script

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
    assert browser.get_log("browser") == []


def test_the_keyboard_boosts_cuts_mutes_and_solos_the_sound(browser, report, tracks):
    path = report(STEMS, tracks=tracks)
    page = Page(browser, path)
    page.press(Keys.SPACE)
    plain = tones_db(page.listen())
    page.find("[aria-label='Gain of voice_2']").send_keys(Keys.LEFT * 20)
    page.find("[aria-label='Gain of voice_1']").send_keys(Keys.RIGHT * 12)
    assert np.allclose((tones_db(page.listen()) - plain)[:2], [6, -10], atol=0.2)
    gains = ["--gain", "voice_1=6", "--gain", "voice_2=-10"]
    assert page.command == ["casa", "remix", str(path.parent), *gains, "-o", "remix.wav"]
    page.press("1")
    assert tones_db(page.listen())[0] < plain[0] - 30 and "voice_1=-inf" in page.command
    ActionChains(browser).key_down(Keys.SHIFT).send_keys("1").key_up(Keys.SHIFT).perform()
    low, high, rest = tones_db(page.listen())
    assert low == pytest.approx(plain[0] + 6, abs=0.1) and max(high, rest) < low - 60
    page.press("o")
    assert np.allclose(tones_db(page.listen())[:2], plain[:2], atol=0.1)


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
    assert page.run("return document.images.length") == 0 and browser.get_log("browser") == []
    windows = "return remixCommand(new URL(arguments[0]), [['a', -3]], true)"
    command = page.run(windows, "file:///C:/Anna's%20$work/report.html")
    assert command == "casa remix 'C:/Anna''s $work' --gain a=-3 -o remix.wav"


def test_missing_audio_is_explained(browser, report, monkeypatch):
    monkeypatch.setattr(preview, "MAX_EMBEDDED_BYTES", 0)
    path = report(STEMS)
    shutil.rmtree(path.with_name("report_audio"))
    page = Page(browser, path)
    page.find("#play").click()
    page.wait("!player.playing")
    assert "Keep the folder report_audio" in page.find("#problem").text
