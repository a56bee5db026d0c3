"""Spreading independent pieces of work over processes, on this machine or on a Dask cluster."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from functools import cache
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import Any, TypeVar

from casa.errors import CasaError, InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_JOBS = 1024
CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 120
"""How long to wait on a cluster that has no worker."""

_ATTEMPTS_ALONE = 2
_POLL_S = 5
_LOST = "The scheduler was lost, or it cancelled the work."
_one_item_at_a_time = Lock()


def map_unordered(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    on_crash: Callable[[Item], Result] | None = None,
    isolate: bool = False,
) -> Iterator[tuple[int, Result]]:
    """Yield `(index of the item, work(item))` for every item, as each one finishes.

    An item whose worker is killed runs again, so `work` must be safe to repeat. Workers have their
    own working folder, so paths must be absolute. An exception from `work` ends the run. Workers on
    this machine end with this process, however it ends.

    Parameters
    ----------
    jobs
        Processes, which share out the cores; -1 is one a core. With 1, the work is done here.
    scheduler
        Address of a Dask scheduler whose workers see the same files. `jobs` is then unused.
    on_crash
        Gives the result of an item that keeps killing its worker. The default is to raise.
    isolate
        Use a worker process even for one job or one item, so that a crash spares the caller.
    """
    if jobs != -1 and not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs is {jobs}; give 1 to {MAX_JOBS}, or -1 for one job a core.")
    listed = list(items)
    if scheduler is not None:
        return _on_cluster(work, listed, scheduler, on_crash or _give_up)
    if jobs != 1 and len(listed) > 1:
        return _in_processes(work, listed, jobs, on_crash or _give_up)
    if isolate:
        return _one_by_one(work, enumerate(listed), on_crash or _give_up)
    return enumerate(map(work, listed))


def _give_up(item: object) -> Any:
    raise CasaError(
        f"Worker processes kept dying on {str(item)[:200]}. If memory ran out, use fewer jobs."
    )


def _numbered(work: Callable[[Item], Result], index: int, item: Item) -> tuple[int, Result]:
    return index, work(item)


@cache
def _lifeline() -> tuple[Any, Any]:
    """The two ends of a pipe. Only this process holds the second, so it closes when this ends."""
    from multiprocessing import Pipe

    return Pipe(duplex=False)


def _end_with_parent(lifeline: Any) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    Thread(target=watch, name="casa-lifeline", daemon=True).start()


def _tied_to_parent() -> dict[str, Any]:
    """The keywords that give a pool's workers the lifeline."""
    return {"initializer": _end_with_parent, "initargs": _lifeline()[:1]}


def _in_processes(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    jobs: int,
    on_crash: Callable[[Item], Result],
) -> Iterator[tuple[int, Result]]:
    import joblib

    # joblib holds each worker's BLAS and numba threads to its share of the cores.
    jobs = min(joblib.effective_n_jobs(jobs), len(items))
    if jobs == 1:  # joblib would do the work in this process.
        yield from _one_by_one(work, enumerate(items), on_crash)
        return
    left = dict(enumerate(items))
    while left:
        pool = joblib.Parallel(
            jobs,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
            **_tied_to_parent(),
        )
        try:
            for index, result in pool([joblib.delayed(_numbered)(work, *e) for e in left.items()]):
                del left[index]
                yield index, result
        except BrokenExecutor:
            # One death takes the pool down. Items that were running go alone, to find the cause.
            suspects = [(index, left.pop(index)) for index in list(left)[:jobs]]
            yield from _one_by_one(work, suspects, on_crash)


def _one_by_one(
    work: Callable[[Item], Result],
    numbered_items: Iterable[tuple[int, Item]],
    on_crash: Callable[[Item], Result],
) -> Iterator[tuple[int, Result]]:
    from joblib.externals.loky import ProcessPoolExecutor

    worker = ProcessPoolExecutor(1, **_tied_to_parent())
    try:
        for index, item in numbered_items:
            for _ in range(_ATTEMPTS_ALONE):
                try:
                    result = worker.submit(work, item).result()
                    break
                except BrokenExecutor:
                    worker = ProcessPoolExecutor(1, **_tied_to_parent())
            else:
                result = on_crash(item)
            yield index, result
    except BaseException:
        worker.shutdown(kill_workers=True)
        raise
    worker.shutdown()


def _run_on_worker(pickled_work: bytes, pickled_item: bytes) -> Any:
    import cloudpickle
    from distributed import get_worker

    # Unpickling imports numba, which would start a thread for every core of the machine.
    if "numba" not in sys.modules:
        os.environ.setdefault("NUMBA_NUM_THREADS", str(get_worker().state.nthreads))
    # Some libraries keep global state, so a worker's threads serve one item's kernels.
    with _one_item_at_a_time:
        return cloudpickle.loads(pickled_work)(cloudpickle.loads(pickled_item))


@contextmanager
def _connect(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask: install casa with its `cluster` extra.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)  # It logs tracebacks for what is reported here in one line.
    try:
        with client:
            yield client
    finally:
        log.setLevel(level)


def _on_cluster(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    address: str,
    on_crash: Callable[[Item], Result],
) -> Iterator[tuple[int, Result]]:
    with _connect(address) as client:
        from cloudpickle import dumps
        from distributed import KilledWorker

        # The work is sent once, as a task, which the scheduler can redo when its holder dies.
        shared = client.submit(bytes, dumps(work), pure=False)

        def submit(index: int) -> Any:
            return client.submit(_run_on_worker, shared, dumps(items[index]), pure=False)

        # The scheduler blames all that a dying worker held. Those go alone, to find the cause.
        suspects = []
        for index, future in _as_finished(client, submit, range(len(items))):
            if isinstance(future.exception(), KilledWorker):
                suspects.append(index)
            else:
                yield index, future.result()
        for suspect in suspects:
            for index, future in _as_finished(client, submit, [suspect]):
                killed = isinstance(future.exception(), KilledWorker)
                yield index, on_crash(items[index]) if killed else future.result()


def _as_finished(
    client: Any, submit: Callable[[int], Any], indices: Iterable[int]
) -> Iterator[tuple[int, Any]]:
    """Each index with its finished future. Few are submitted ahead, so memory stays bounded."""
    waiting = iter(indices)
    running: dict[Any, int] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    while True:
        room = 2 * _count_threads(client) + 1 - len(running)
        for index in islice(waiting, max(room, 0)):
            running[future := submit(index)] = index
            future.add_done_callback(finished.put)
        if not running:
            return
        try:
            future = finished.get(timeout=_POLL_S)
        except Empty:
            continue
        if future.cancelled():
            raise CasaError(_LOST)
        yield running.pop(future), future


def _count_threads(client: Any) -> int:
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        return int(sum(client.nthreads().values()))
    except TimeoutError:
        raise CasaError(f"The cluster had no worker for {WORKER_TIMEOUT_S} s.") from None
    except Exception as error:  # Dask raises errors of many kinds once its connection is gone.
        raise CasaError(_LOST) from error
