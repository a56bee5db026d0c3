"""What a command costs as a whole process."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence


def time_and_memory(
    command: Sequence[str | os.PathLike[str]], folder: str | None = None
) -> tuple[float, float]:
    """Wall time in s and peak resident memory in MB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e6
