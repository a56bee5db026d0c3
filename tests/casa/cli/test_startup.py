import os
import subprocess
import sys

import pytest

from casa.kernel_cache import find_room_for_kernels

SCRIPT = """
import sys
from casa.cli.startup import prepare_process
prepare_process(["separate"])
import numpy as np
from casa.progress import announce_compiling
from casa.synthesis.wiener import _fill_images
announce_compiling()
images = np.zeros((1, 2, 1, 2), "f4")
spatial = np.float32([1, 1, 0, 0]).reshape(1, 1, 4, 1)
_fill_images(np.ones((2, 1, 2), "f4"), np.ones((1, 1, 1), "f4"), spatial, 0, np.arange(1), images)
print(round(float(images.sum())))
"""


@pytest.mark.slow
def test_compiling_happens_once_and_says_so(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", SCRIPT], env=env, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout == "4\n"
    assert first.stderr.count("Compiling") == 1 and second.stderr == ""


@pytest.mark.skipif(os.name != "posix", reason="needs user ids")
def test_with_nowhere_to_write_kernels_go_to_a_private_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def chosen():
        monkeypatch.setattr(os, "environ", {})
        find_room_for_kernels()
        return os.environ["NUMBA_CACHE_DIR"]

    first = chosen()
    assert first == chosen() and os.stat(first).st_mode & 0o777 == 0o700
    os.chmod(first, 0o777)
    assert chosen() != first
