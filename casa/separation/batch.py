"""Separating many files, where one bad file does not stop the others."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import soundfile
from threadpoolctl import threadpool_limits

from casa.audio.finding import with_folders_opened
from casa.compute import streamed
from casa.errors import InputError, describe_failure
from casa.methods.registry import find_method
from casa.parallel import map_unordered
from casa.progress import progress_bar
from casa.separation.folders import folder_names
from casa.separation.notes import subject
from casa.separation.options import FilePath, Options, Plan, make_plan, make_settings
from casa.separation.single import separate_into
from casa.storage.atomic import name_key

_SHORT_S = 30  # too few blocks to keep the threads busy
_MOST_AT_ONCE = 4


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one input fared: the names of its `stems` in `folder`, or else an `error`."""

    input: Path
    folder: Path
    method: str = ""
    stems: tuple[str, ...] = ()
    error: str | None = None


def separate_many(
    recordings: Iterable[FilePath],
    output: FilePath,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    on_outcome: Callable[[Outcome], None] | None = None,
    **options: Any,
) -> list[Outcome]:
    """Separate each file into a folder of its own in `output`, with the options of `separate`.

    Parameters
    ----------
    recordings
        Files, or folders, each of which stands for the sound files directly in it.
    jobs
        Processes to use; -1 is one a core. In one process, short files run side by side.
    scheduler
        Address of a Dask scheduler whose workers see the same files.
    on_outcome
        Called as each file finishes. The list returned is in the order of the inputs.
    """
    if isinstance(recordings, str | PathLike):
        recordings = [recordings]
    paths = list(dict.fromkeys(map(Path, with_folders_opened(recordings))))
    plan = make_plan(
        Options(**{name: value for name, value in options.items() if value is not None})
    )
    if len(paths) > 1:
        if plan.options.right is not None:
            raise InputError(f"A right ear goes with one left ear, not with {len(paths)} inputs.")
        make_settings(plan, plan.options.rate)  # A bad clip is one error, not one a file.
    names = folder_names(paths)
    outcomes = [Outcome(path, Path(output, name)) for path, name in zip(paths, names, strict=True)]

    elsewhere = scheduler is not None or (jobs != 1 and len(paths) > 1)
    place = Path.absolute if elsewhere else Path
    tasks = [Outcome(place(outcome.input), place(outcome.folder)) for outcome in outcomes]
    inputs, reserved = [task.input for task in tasks], {*map(name_key, names)}
    work = partial(_attempt, _absolute(plan) if elsewhere else plan, inputs, reserved)
    method, short = plan.options.method, set()
    if not elsewhere and len(tasks) > 1 and (method is None or find_method(method).built_in):
        short = {task.input for task in tasks if _is_short(task.input)}
    finishing = map_unordered(work, tasks, jobs=jobs, scheduler=scheduler, on_crash=_crashed)
    if short:
        finishing = enumerate(_side_by_side(work, tasks, short))
    bar = progress_bar("Files", len(tasks)) if elsewhere or short else nullcontext(lambda _: None)
    with bar as advance:
        for index, outcome in finishing:
            folder = Path(output, outcome.folder.name)
            outcomes[index] = replace(outcome, input=paths[index], folder=folder)
            advance(1)
            if on_outcome is not None:
                on_outcome(outcomes[index])
    return outcomes


def _is_short(path: Path) -> bool:
    with suppress(soundfile.SoundFileError, OSError, UnicodeError):
        return path.is_file() and soundfile.info(path).duration <= _SHORT_S
    return False


def _side_by_side(
    work: Callable[[Outcome], Outcome], tasks: list[Outcome], short: set[Path]
) -> Iterator[Outcome]:
    """In order: short files get a thread each, and a long one all of them."""
    for brief, group in groupby(tasks, lambda task: task.input in short):
        files = list(group)
        # Each file sets this limit too, and would lift it for its neighbours when it ends.
        with threadpool_limits(1, "blas"):
            yield from streamed(work, files, _MOST_AT_ONCE) if brief else map(work, files)


def _attempt(plan: Plan, all_inputs: list[Path], reserved: set[str], task: Outcome) -> Outcome:
    token = subject.set(str(task.input) if len(all_inputs) > 1 else "")
    try:
        result = separate_into(task.folder, task.input, plan, all_inputs, reserved)
    except Exception as error:
        message = describe_failure(error)
        if message is None and len(all_inputs) == 1:
            raise
        message = message or f"{type(error).__name__}: {error}"
        named = len(all_inputs) == 1 or str(task.input) in message
        return replace(task, error=message if named else f"{task.input}: {message}")
    finally:
        subject.reset(token)
    return Outcome(task.input, result.folder or task.folder, result.method, tuple(result.stems))


def _crashed(task: Outcome) -> Outcome:
    return replace(task, error=f"The process separating {task.input} died. Did memory run out?")


def _absolute(plan: Plan) -> Plan:
    """The same plan for workers, which have another working folder."""

    def place(given: Any) -> Any:
        return Path(given).absolute() if isinstance(given, str | PathLike) else given

    options = plan.options
    files = ("hrtf", "codebook", "right", "profile")
    paths = {name: place(getattr(options, name)) for name in files}
    sources = {name: place(source) for name, source in options.sources.items()}
    return replace(plan, options=replace(options, sources=sources, **paths))
