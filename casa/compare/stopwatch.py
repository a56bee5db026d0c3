"""Timing a method without the reading and writing around it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Adds up the time spent inside `running`, under the names of scores.csv."""

    def __init__(self) -> None:
        self.times = {"run_time_s": 0.0, "cpu_time_s": 0.0}

    @contextmanager
    def running(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        self.times["run_time_s"] += time.perf_counter() - wall
        self.times["cpu_time_s"] += time.process_time() - cpu
