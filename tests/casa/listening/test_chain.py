from itertools import pairwise

import numpy as np
import pytest

import casa

RATE, LENGTH = 16000, 6000
HEARING = casa.Amplification(casa.Audiogram((250, 4000), (20, 50), (40, 70)), compression=2)
CEILING = 10 ** (-1 / 20)
STEMS = dict(zip("ab", np.random.default_rng(0).normal(0, 0.2, (2, 2, LENGTH)), strict=True))


def stream(stems, cuts):
    """`a` comes to the front at sample 1000, and the gains change at 2000, within that fade."""
    chain, blocks = casa.RemixChain(RATE, 2, {"front": 12, "others": -6}, HEARING), []
    for start, stop in pairwise(sorted([0, 1000, 2000, LENGTH, *cuts])):
        if start == 2000:
            chain.gains = {"front": -3, "b": -np.inf}
        roles = {"a": "front" if start >= 1000 else "others"}
        blocks.append(chain.process({n: s[:, start:stop] for n, s in stems.items()}, roles))
    return np.concatenate(blocks, axis=1)


def test_the_output_does_not_depend_on_the_cuts():
    cuts = [1, 2, 2, 3, *np.random.default_rng(1).integers(LENGTH, size=60)]
    np.testing.assert_allclose(stream(STEMS, cuts), stream(STEMS, []), atol=1e-7, rtol=0)


def test_nothing_comes_from_the_future():
    changed = {name: np.where(np.arange(LENGTH) < 3333, stem, 9) for name, stem in STEMS.items()}
    np.testing.assert_array_equal(stream(changed, [])[:, :3333], stream(STEMS, [])[:, :3333])


def test_quiet_sound_is_only_late_by_the_stated_delay():
    chain, sound = casa.RemixChain(48000, 2), np.float32(STEMS["a"] / 10)
    assert chain.delay_samples == 24 and casa.RemixChain(48000, 2, {}, HEARING).delay_samples == 96
    np.testing.assert_array_equal(chain.process({"a": sound})[:, 24:], sound[:, :-24])


def test_a_change_of_role_is_a_straight_fade():
    chain, ones = casa.RemixChain(RATE, 1, {"others": -np.inf}, limit=False), np.ones((1, 3000))
    found = [chain.process({"a": ones}, {"a": role})[0] for role in ("others", "front")]
    expected = np.interp(np.arange(6000), [3000, 3000 + 0.15 * RATE], [0, 1])
    np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-6)


@pytest.mark.parametrize("hearing", [None, HEARING])
@pytest.mark.parametrize("fault", [50, 1e30, np.inf, np.nan])
def test_no_fault_is_loud_and_sound_returns(hearing, fault):
    clean = np.tile(np.float32(STEMS["a"] / 100), 4 if fault != 1e30 else 32)
    sound = clean.copy()
    sound[0, 500:520] = fault
    found, expected = (
        casa.RemixChain(RATE, 2, {}, hearing).process({"a": s}) for s in (sound, clean)
    )
    assert np.abs(found).max() <= np.float32(CEILING)
    np.testing.assert_allclose(found[:, -500:], expected[:, -500:], atol=1e-4)


def test_a_loud_tone_is_turned_down_not_clipped_and_never_exceeds_110_db_spl():
    tone = 3 * np.sin(2 * np.pi * 500 * np.arange(8000) / RATE)[None]
    chain = casa.RemixChain(RATE, 1, hearing=casa.Amplification(level_db_spl=130))
    found = chain.process({"a": tone})[0]
    power = np.abs(np.fft.rfft(found[1600:])) ** 2
    assert np.abs(found).max() == pytest.approx(0.1, rel=1e-6)
    assert power[200] > 0.999 * power.sum() and chain.limited_db == pytest.approx(29.54, abs=0.01)
