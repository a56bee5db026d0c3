import multiprocessing
import os
import subprocess
import sys

import pytest

from codebook.compute import streamed
from codebook.fingerprint import _definitions, fingerprint

HELPERS = """
from typing import NamedTuple
from casa.compute import inlined, streamed
SCALE = 2
class Pair(NamedTuple):
    first: int
    second: int
@inlined
def outer(value):
    return inner(value)
@inlined
def inner(value, power=1):
    return SCALE * value**power + 1
@inlined
def unused(value):
    return value + 100
"""
KERNELS = """
import helpers
from casa.compute import inlined, kernel
from helpers import Pair, outer
@kernel
def dependent(pair: Pair):
    return below(pair.first)
@inlined
def below(value):
    return outer(value)
@kernel
def dotted(value):
    return helpers.SCALE * value
@kernel
def apart(value):
    return -value
"""
CALLS = """
from kernels import *
print(dependent(Pair(10, 0)), dotted(10), apart(10))
print(*(each.__name__ for each in (dependent, dotted, apart) if each.stats.cache_misses))
"""
FORK = """
import multiprocessing
import numpy as np
import casa
from casa.demonstration.demo import demo_scene
from codebook.compute import in_slices

mix = demo_scene().mix

def work(_):
    covered = []
    in_slices(covered.append, 100, 10)
    voices = casa.separate(mix[:, :80000], rate=16000, voices=2).voices
    clean = casa.separate(mix[0, :16000], rate=16000, sources={"other": mix[1, -32000:]}).voices
    return len(covered), np.concatenate([*voices[0], *clean])

count, expected = work(0)
with multiprocessing.get_context("fork").Pool(1) as pool:
    found = pool.apply_async(work, [0]).get(timeout=120)
print(found[0] == count == 10, np.array_equal(found[1], expected))
"""


def python(script, folder, **variables):
    command, env = [sys.executable, "-B", "-c", script], os.environ | variables
    run = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout.splitlines()


@pytest.mark.slow
def test_an_edit_to_an_inlined_function_compiles_only_the_kernels_that_hold_it(tmp_path):
    (tmp_path / "kernels.py").write_text(KERNELS)
    (tmp_path / "helpers.py").write_text(HELPERS)
    assert python(CALLS, tmp_path) == ["21 20 -10", "dependent dotted apart"]
    assert python(CALLS, tmp_path) == ["21 20 -10", ""]
    (tmp_path / "helpers.py").write_text(HELPERS.replace("power + 1\n", "power + 3\n"))
    assert python(CALLS, tmp_path) == ["23 20 -10", "dependent"]


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("SCALE = 2", "SCALE = 3", {"dependent", "dotted"}),
        ("return inner(value)", "return -inner(value)", {"dependent"}),
        ("first: int\n    second: int", "second: int\n    first: int", {"dependent"}),
        ("power=1", "power=2", {"dependent"}),
        ("value + 100", "value + 200", set()),
        ("SCALE = 2", "\n# A remark.\nSCALE = 2", set()),
    ],
)
def test_a_fingerprint_follows_what_the_kernel_uses(tmp_path, monkeypatch, old, new, changed):
    def load(name, source):
        module = type(sys)(name)
        module.__file__ = str(tmp_path / f"{name}.py")
        (tmp_path / f"{name}.py").write_text(source)
        monkeypatch.setitem(sys.modules, name, module)
        exec(compile(source, module.__file__, "exec"), vars(module))
        return module

    def fingerprints(helpers):
        _definitions.cache_clear()
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        load("helpers", helpers)
        kernels, names = load("kernels", KERNELS), ("dependent", "dotted", "apart")
        return {(name, fingerprint(getattr(kernels, name).py_func, "")) for name in names}

    different = fingerprints(HELPERS) ^ fingerprints(HELPERS.replace(old, new))
    assert {name for name, _ in different} == changed


@pytest.mark.slow
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_pool_forked_after_a_separation_works(tmp_path):
    assert python(FORK, tmp_path, NUMBA_NUM_THREADS="2") == ["True True"]


@pytest.mark.parametrize("most", [1, 2, 8])
def test_a_stream_is_in_order_and_runs_only_a_little_ahead(most):
    begun = []

    def square(number):
        begun.append(number)
        return number**2

    stream = streamed(square, range(100), most)
    assert [next(stream) for _ in range(5)] == [0, 1, 4, 9, 16]
    stream.close()
    assert 5 <= len(begun) <= 5 + most


def test_a_stream_raises_where_the_work_failed():
    stream = streamed(lambda number: 1 / number, [2, 1, 0, 4], 2)
    assert [next(stream), next(stream)] == [0.5, 1]
    with pytest.raises(ZeroDivisionError):
        next(stream)
