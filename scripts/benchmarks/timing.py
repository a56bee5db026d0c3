"""What a command costs as a whole process."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence


def time_and_memory(
    command: Sequence[str | os.PathLike[str]], folder: str | None = None
) -> tuple[float, float]:
    """Wall time in s and peak resident memory in MB."""
    # A process counts its parent's memory as its own, so a small one stands between.
    helper = [sys.executable, os.path.abspath(__file__), *command]
    done = subprocess.run(helper, cwd=folder, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed")
    seconds, megabytes = map(float, done.stdout.split())
    return seconds, megabytes


if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(time.perf_counter() - start, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)
    sys.exit(status)
