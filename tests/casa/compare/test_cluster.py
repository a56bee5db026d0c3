"""A real Dask scheduler on loopback with two worker processes, one of which is killed mid-run."""

import filecmp
import logging
import os
import signal
import socket
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

from casa import CasaError, InputError, parallel, write_audio

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
pytestmark = pytest.mark.slow

# By default, 15 s after each death, a LocalCluster closes that worker's nanny for good if
# no worker of its name is connected just then: a slow restart, or the restart after the next kill.
NEVER_GIVE_UP = {"distributed.deploy.lost-worker-timeout": "1 day"}


def start_cluster(n_workers):
    return distributed.LocalCluster(
        host="127.0.0.1",
        n_workers=n_workers,
        threads_per_worker=1,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_dashboard_address=None,
        silence_logs=logging.CRITICAL,
    )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """`with cluster(function) as address` kills a worker as it starts its second such item."""
    order = tmp_path_factory.mktemp("cluster") / "order"

    class Killer(distributed.WorkerPlugin):
        def setup(self, worker):
            self.worker, self.seen = worker, set()

        def transition(self, key, start, finish, **_):
            try:
                if finish != "executing" or not self.worker.state.tasks[key].dependencies:
                    return
                (work,) = self.worker.state.tasks[key].dependencies
                if work.key in self.seen and order.read_bytes() in self.worker.data[work.key]:
                    order.unlink()
                    os.kill(os.getpid(), signal.SIGKILL)
                self.seen.add(work.key)
            except FileNotFoundError:
                pass

    with (
        dask.config.set(NEVER_GIVE_UP),
        start_cluster(2) as real,
        distributed.Client(real, set_as_default=False) as client,
    ):
        client.register_plugin(Killer())

        @contextmanager
        def killing(function):
            client.wait_for_workers(2, timeout=60)
            order.write_text(function)
            yield real.scheduler_address
            assert not order.exists(), "no worker was killed"

        yield killing


def files(folder, pattern):
    found = {
        p.relative_to(folder): sha256(p.read_bytes()).digest() for p in Path(folder).rglob(pattern)
    }
    assert found
    return found


@pytest.mark.usefixtures("no_page")
def test_compare(cluster, make_scene, run_casa, rows):
    pytest.importorskip("pyroomacoustics")
    for k in range(3):
        make_scene(f"s{k}", start=4000 * k)
    command = ("compare", "scenes", "--method=ilrma", "--method=oracle", "--metric=cues")

    def scores(folder, *options):
        assert run_casa(*command, "-o", folder, *options).status == 0
        return [{k: v for k, v in row.items() if "time" not in k} for row in rows(folder).values()]

    local = scores("local")
    assert [row["status"] for row in local] == ["ok"] * 6
    with cluster("Trial.run") as address:
        assert scores("remote", "--scheduler", address) == local
    assert scores("jobs", "--jobs", 2) == local
    assert files("remote", "*.wav") == files("local", "*.wav")


def test_separate(cluster, make_scene, run_casa):
    inputs = [f"take{k}.wav" for k in range(4)]
    for k, path in enumerate(inputs):
        write_audio(path, make_scene("a", start=4000 * k).sum(0)[:, :8000], 16000)
    command = ("separate", *inputs, "--voices=2")
    assert run_casa(*command, "--no-report", "-o", "local").status == 0
    with cluster("casa.separation.batch") as address:
        assert run_casa(*command, "--no-report", "-o", "remote", "--scheduler", address).status == 0
    for pattern in ("*.wav", "*.csv"):
        assert files("remote", pattern) == files("local", pattern)


@pytest.mark.parametrize(
    "stage", ["casa.models.codebooks.corpus", "casa.models.codebooks.counting"]
)
def test_codebook(cluster, speech, run_casa, stage):
    for k in range(6):
        write_audio(f"speech/{k}.wav", np.resize(speech.ravel()[999 * k :], 320_000), 16000)
    command = ("codebook", "build", "speech", "--entries=20", "--frames=400")
    assert run_casa(*command, "-o", "local.h5").status == 0
    with cluster(stage) as address:
        assert run_casa(*command, "-o", "remote.h5", "--scheduler", address).status == 0
    assert filecmp.cmp("remote.h5", "local.h5", shallow=False)


def test_a_cluster_without_workers(monkeypatch):
    monkeypatch.setattr(parallel, "WORKER_TIMEOUT_S", 0.2)
    with start_cluster(0) as empty, pytest.raises(CasaError, match="no worker"):
        list(parallel.map_unordered(abs, [1], scheduler=empty.scheduler_address))


def test_an_address_without_a_scheduler(monkeypatch):
    monkeypatch.setattr(parallel, "CONNECT_TIMEOUT_S", 0.2)
    with socket.socket() as deaf, pytest.raises(InputError, match="Cannot reach"):
        deaf.bind(("127.0.0.1", 0))
        list(parallel.map_unordered(abs, [1], scheduler=f"127.0.0.1:{deaf.getsockname()[1]}"))
