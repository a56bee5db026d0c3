import os
import signal
import time
from pathlib import Path

import pytest

import casa

resource = pytest.importorskip("resource")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_an_ended_run_leaves_the_earlier_result_whole(scene, start_casa, snapshot, ending):
    casa.separate("mix.wav", "out", method="panned")
    before = snapshot("out")
    process = start_casa(
        *("separate", "mix.wav", "-o", "out", "--method", "stalling"),
        env=os.environ | {"STALLED": "stalled"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not Path("stalled").exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(getattr(signal, ending))
    said = process.communicate()[1]

    after = snapshot("out")
    left = {path.suffix for path in after.keys() - before.keys()}
    assert {path: after[path] for path in before} == before
    if ending == "SIGKILL":
        assert left == {".partial"}
        casa.separate("mix.wav", "out", method="panned")
        assert snapshot("out") == before
    else:
        assert not left and process.returncode == 130
        assert "interrupted" in said and "Traceback" not in said


@pytest.mark.slow
@pytest.mark.parametrize("most_bytes", [1000, 100_000, 400_000])
def test_a_failed_write_leaves_the_earlier_result_whole(scene, start_casa, snapshot, most_bytes):
    casa.separate("mix.wav", "out", method="panned")
    before = snapshot("out")
    process = start_casa(
        *("separate", "mix.wav", "-o", "out", "--method", "panned"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes)),
    )
    said = process.communicate()[1]
    assert said.startswith("casa: error: File too large") and said.count("\n") == 1, said
    assert process.returncode == 1 and snapshot("out") == before


def test_a_failing_method_leaves_nothing(scene, panned):
    def failing(signal, settings):
        yield next(panned.estimate(signal, settings))
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        casa.separate("mix.wav", "new/out", method=failing)
    assert not Path("new").exists()
