import pickle
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

from casa import InputError
from casa.storage.hdf5 import Format, create_model, open_model, put_array

FORMAT = Format("toy", version=2, max_bytes=1 << 20)
VALUES = np.arange(100.0)


@pytest.fixture
def path(tmp_path):
    with create_model(tmp_path / "toy.h5", FORMAT) as file:
        put_array(file, "values", VALUES, compress=True)
    return tmp_path / "toy.h5"


def load(path):
    with open_model(path, FORMAT) as file:
        return file["values"][()]


def virtual(file):
    layout = h5py.VirtualLayout((3,), "f8")
    layout[:] = h5py.VirtualSource("other.h5", "values", shape=(3,))
    file.create_virtual_dataset("more", layout)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda f: f.attrs.update(format_version=3), "newer"),
        (lambda f: f.attrs.update(format_version="x"), "damaged"),
        (lambda f: f.attrs.update(format="casa codebook"), "is a casa codebook, not a casa toy"),
        (lambda f: f.attrs.clear(), "another program"),
        (lambda f: f.pop("values"), "damaged"),
        (lambda f: f.update(more=h5py.ExternalLink("other.h5", "/")), "link"),
        pytest.param(lambda f: f.update(loop=f), "objects", marks=pytest.mark.slow),
        (lambda f: f.create_dataset("more", (3,), "f8", external="other.bin"), "another file"),
        (virtual, "another file"),
        (lambda f: f.create_dataset("more", (10**9, 10**9), "f8", chunks=(1, 1)), "limit"),
        (
            lambda f: f.create_dataset("x", (3,), "f8", compression=399, allow_unknown_filter=True),
            "plug-in",
        ),
    ],
)
def test_an_unusable_file_is_refused(path, edit, cause):
    with h5py.File(path, "r+") as file:
        edit(file)
    with pytest.raises(InputError, match=cause):
        load(path)


def test_other_files_are_refused(path):
    whole = path.read_bytes()
    for content, cause in [(b"", "no HDF5"), (pickle.dumps(1), "no HDF5"), (whole[:-9], "damaged")]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            load(path)
    with pytest.raises(InputError, match="No such file"):
        load(path.with_name("missing.h5"))


def test_a_changed_byte_is_noticed_or_harmless(path):
    whole, n_refused = path.read_bytes(), 0
    for position in np.flatnonzero(np.frombuffer(whole, np.uint8))[::3]:
        damaged = bytearray(whole)
        damaged[position] ^= 0x10
        path.write_bytes(damaged)
        try:
            np.testing.assert_array_equal(load(path), VALUES)
        except InputError:
            n_refused += 1
    assert n_refused > 100


def test_a_failed_write_is_an_ordinary_error_and_keeps_the_earlier_file(path):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
        try:
            with create_model(path, FORMAT) as file:
                put_array(file, "values", np.arange(1e5))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    np.testing.assert_array_equal(load(path), VALUES)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.slow
def test_a_disk_that_fills_while_the_file_closes_is_left_as_it_was(tmp_path):
    pytest.importorskip("resource")
    script = Path(__file__).with_name("filling_disk.py")  # A crash there must not end the tests.
    run = subprocess.run([sys.executable, script, tmp_path], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert set(run.stdout.splitlines()) == {"File too large"} and not list(tmp_path.iterdir())


def test_a_model_replaces_only_one_of_its_kind_from_its_command(path):
    def write(format, **options):
        with create_model(path, format, **options) as file:
            put_array(file, "values", -VALUES)

    for format, command in [(Format("other", 1), ""), (FORMAT, "casa toy count")]:
        with pytest.raises(InputError, match="--force"):
            write(format, command=command)
    np.testing.assert_array_equal(load(path), VALUES)
    write(FORMAT, command="casa toy count", force=True)
    with h5py.File(path, "r+") as file:
        del file.attrs["written_by"]  # As in the first release.
    write(FORMAT, command="casa toy build")
    np.testing.assert_array_equal(load(path), -VALUES)
