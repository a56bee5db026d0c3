"""Comparing methods over a folder of scenes."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from casa.compare.columns import GAINS
from casa.compare.contenders import Contender, Mixture, Runnable, Written
from casa.compare.records import (
    INVENTORY,
    PAGE,
    RUNS,
    SCORES,
    SUMMARY,
    adopt_first_release,
    earlier_summaries,
    write_inventory,
)
from casa.compare.results import FAILED, Comparison, Score, write_scores
from casa.compare.roster import MIXTURE, MethodLike, gather
from casa.compare.scene_folders import StoredScene, find_scenes, open_scene
from casa.compare.scoring import Hearing, choose_metrics
from casa.compare.summary_page import render_page
from casa.compare.text import as_markdown
from casa.compare.trial import Terms, Trial, as_note
from casa.errors import InputError
from casa.listening.hearing import AudiogramLike
from casa.parallel import map_unordered
from casa.progress import progress_bar
from casa.storage.atomic import output_folder
from casa.storage.overwriting import check_replaceable

PathLike = str | os.PathLike[str]

_SUMMARIES = (SCORES, SUMMARY, PAGE, INVENTORY)


def compare_methods(
    scenes: PathLike,
    output: PathLike = "comparison",
    *,
    methods: Sequence[MethodLike] | Mapping[str, MethodLike] | None = None,
    stems: Mapping[str, PathLike] | None = None,
    metrics: Sequence[str] | None = None,
    audiogram: AudiogramLike | None = None,
    compression: float | None = None,
    aided: bool = True,
    seed: int = 0,
    count: bool = True,
    fresh: bool = False,
    force: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Comparison:
    """Run methods on scenes, score them, and write scores.csv, summary.md and report.html.

    What an earlier run left in `output` is reused, unless its scene, method or settings changed.

    Parameters
    ----------
    scenes
        A scene (mix.wav and image_<k>.wav), or a folder of them.
    methods
        Names, "module:function", or functions of (mixture, rate, voices) that return the stems.
        A mapping names the rows. The first method is the one that the others are set against.
    stems
        For each name, a folder in which another program wrote <scene>/voice_<k>.wav.
    metrics
        By default all that are installed. SI-SDR is always measured.
    audiogram
        The listener for HASPI and MBSTOI: a CSV file, or text such as "250:10,4000:55".
    compression, aided
        The ratio of that listener's hearing aid, as in `casa.amplify`, and whether there is one.
    count
        False withholds the number of talkers from every method that can count, and scores that.
    fresh
        Reuse nothing.
    force
        Overwrite files in `output` that a comparison did not write, or that were edited since.
    jobs, scheduler
        Processes on this machine, or the address of a Dask scheduler.
    """
    hearing = Hearing.chosen(audiogram, compression, aided, seed)
    folders, folder = find_scenes(Path(scenes).resolve()), Path(output).resolve()
    _check_output(folder, force)
    chosen = choose_metrics(metrics, hearing)
    contenders = gather(methods, stems or {})
    contenders = contenders if count else [c.without_count() for c in contenders]
    written = [c.folder / f.name for c in contenders if isinstance(c, Written) for f in folders]
    _check_apart(folder / RUNS, [*folders, *written])
    terms = Terms(folder, chosen, hearing, seed, fresh, force)

    # The gains need the mixture's scores, whether or not it has a row.
    baseline = next((c for c in contenders if isinstance(c, Mixture)), Mixture(".mixture", MIXTURE))
    running = contenders + [baseline] * (baseline not in contenders and bool({*GAINS} & {*chosen}))
    opened, scores = _open_scenes(folders, contenders)
    trials = [Trial(scene, contender, terms) for scene in opened for contender in running]
    isolate = jobs != 1 or _imports_users_code(methods, contenders)
    finished = map_unordered(
        Trial.run, trials, jobs=jobs, scheduler=scheduler, on_crash=_crashed, isolate=isolate
    )
    with progress_bar("Comparing", len(trials)) as advance:
        for _, score in finished:
            scores[score.scene, score.method] = score
            advance(1)

    rows = [
        _with_gains(scores[scene.name, contender.name], scores.get((scene.name, baseline.name)))
        for scene in folders
        for contender in contenders
    ]
    comparison = Comparison(rows, folder)
    _write(comparison, trials, force)
    return comparison


def _check_output(folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but the output is a folder. Choose another name.")
    adopt_first_release(folder)
    earlier = earlier_summaries(folder)
    for name in _SUMMARIES:
        check_replaceable(folder / name, ours=name in earlier, force=force)


def _check_apart(runs: Path, inputs: Sequence[Path]) -> None:
    for path in inputs:
        if path.resolve().is_relative_to(runs):
            raise InputError(f"The output could overwrite the input {path}. Choose another place.")


def _open_scenes(
    folders: Sequence[Path], contenders: Sequence[Contender]
) -> tuple[list[StoredScene], dict[tuple[str, str], Score]]:
    """The usable scenes, and failed rows for the others."""
    opened, failed = [], {}
    for folder in folders:
        try:
            opened.append(open_scene(folder))
        except (InputError, OSError) as error:
            if len(folders) == 1:
                raise
            note = as_note(str(error), [folder.parent])
            for name in (contender.name for contender in contenders):
                failed[folder.name, name] = Score(folder.name, name, "", FAILED, note=note)
    return opened, failed


def _imports_users_code(
    methods: Sequence[MethodLike] | Mapping[str, MethodLike] | None, contenders: Sequence[Contender]
) -> bool:
    """Whether workers should shield the run. A function given as such stays with its caller."""
    given = methods.values() if isinstance(methods, Mapping) else methods or ()
    foreign = any(isinstance(c, Runnable) and not c.trusted for c in contenders)
    return foreign and not callable(given) and all(isinstance(method, str) for method in given)


def _crashed(trial: Trial) -> Score:
    return trial.outcome(FAILED, "Its process crashed, or ran out of memory.")


def _with_gains(score: Score, mixture: Score | None) -> Score:
    values, failures = dict(score.values), dict(score.failed_metrics)
    for key in GAINS:
        if mixture and key in values and key in mixture.values:
            values[f"{key}_gain"] = values[key] - mixture.values[key]
        elif key in values:
            failures[key] = "It failed on the mixture, so there is no gain."
    return replace(score, values=values, failed_metrics=failures)


def _write(comparison: Comparison, trials: Sequence[Trial], force: bool) -> None:
    folder = comparison.folder
    (folder / RUNS).mkdir(parents=True, exist_ok=True)
    page = render_page(comparison, trials)
    with output_folder(folder, replaces=earlier_summaries(folder), force=force) as partial:
        write_scores(partial / SCORES, comparison)
        (partial / SUMMARY).write_text(as_markdown(comparison), "utf-8")
        (partial / PAGE).write_text(page, "utf-8", "backslashreplace")
        write_inventory(partial, (SCORES, SUMMARY, PAGE))
