"""A place for compiled kernels when the installation and the home folder are read-only."""

import os
from contextlib import suppress


def find_room_for_kernels() -> None:
    """Numba caches beside the code, or else in the user's cache. Containers may allow neither."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    places = (os.path.dirname(__file__), user_cache, os.path.dirname(user_cache))
    if os.name != "posix" or "NUMBA_CACHE_DIR" in os.environ:
        return
    if any(os.access(place, os.W_OK) for place in places):
        return
    import tempfile

    folder = os.path.join(tempfile.gettempdir(), f"casa-kernels-{os.getuid()}")
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    status = os.lstat(folder)
    private = status.st_uid == os.getuid() and not status.st_mode & 0o077  # It holds code to run.
    os.environ["NUMBA_CACHE_DIR"] = folder if private else tempfile.mkdtemp(prefix="casa-kernels-")
