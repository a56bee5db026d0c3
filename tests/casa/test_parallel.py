import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from casa.errors import CasaError, InputError
from casa.parallel import map_unordered


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_every_item_comes_back_with_its_index(jobs):
    assert dict(map_unordered(lambda x: x * x, [3, 1, 2], jobs=jobs)) == {0: 9, 1: 1, 2: 4}


def test_one_job_imports_nothing_heavy():
    code = (
        "import sys; from casa.parallel import map_unordered; list(map_unordered(abs, [1, 2]));"
        "assert not {'joblib', 'numpy', 'distributed'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.slow
def test_workers_share_out_the_cores(monkeypatch):
    monkeypatch.delenv("NUMBA_NUM_THREADS", raising=False)
    threads = map_unordered(lambda _: int(os.environ["NUMBA_NUM_THREADS"]), range(2), jobs=2)
    assert all(1 <= count <= max(1, os.cpu_count() // 2) for _, count in threads)


@pytest.mark.slow
def test_a_killed_worker_costs_nothing_and_a_deadly_item_only_itself(tmp_path):
    def work(item):
        if item == 4 or (item == 1 and not (tmp_path / "died").exists()):
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return item

    results = sorted(map_unordered(work, range(6), jobs=2, on_crash=lambda item: "crashed"))
    assert results == list(enumerate([0, 1, 2, 3, "crashed", 5]))
    with pytest.raises(CasaError, match="kept dying on 4"):
        list(map_unordered(work, [4, 5], jobs=2))


@pytest.mark.slow
@pytest.mark.parametrize("options", ["jobs=2", "isolate=True"])
def test_workers_end_with_a_killed_parent(options):
    code = (
        "import time; from casa.parallel import map_unordered;"
        "work = lambda seconds: (print('busy', flush=True), time.sleep(seconds));"
        f"list(map_unordered(work, [600, 600], {options}))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert children
    deadline = time.monotonic() + 60
    while (left := list(filter(is_running, children))) and time.monotonic() < deadline:
        time.sleep(0.05)
    for child in left:
        child.kill()
    assert not left


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_an_error_in_the_work_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_unordered(lambda x: 1 / x, [1, 0], jobs=2))


@pytest.mark.parametrize("jobs", [0, -2, 10**6])
def test_a_senseless_number_of_jobs_is_refused(jobs):
    with pytest.raises(InputError, match="jobs"):
        map_unordered(abs, [1], jobs=jobs)
