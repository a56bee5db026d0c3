"""What a comparison notes of its own files, so that it reuses and replaces only those."""

import csv
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from casa.compare.columns import COLUMNS
from casa.compare.digests import files_digest
from casa.compare.results import LABELS, NOTES
from casa.compare.stem_folders import TRACKS, files_in, stem_files
from casa.storage.atomic import output_file
from casa.storage.overwriting import inventory, unchanged

FORMAT_VERSION = 1
RUNS, RUN_RECORD = "runs", "run.json"
SCORES, SUMMARY, PAGE, INVENTORY = "scores.csv", "summary.md", "report.html", "comparison.json"
LATEX, GAINS_FIGURE, DIFFERENCES = "tables.tex", "gains.svg", "differences.svg"
_GENERATOR = "casa compare"


@dataclass(slots=True)
class RunRecord:
    """The content of run.json. `files` is the inventory of the other files that the run wrote."""

    run_digest: str
    files: dict[str, str] = field(default_factory=dict)
    times: dict[str, float] = field(default_factory=dict)
    order: list[int | None] = field(default_factory=list)
    metric_digests: dict[str, str] = field(default_factory=dict)
    values: dict[str, dict[str, float]] = field(default_factory=dict)
    scene_digest: str = ""
    scored_on: str = ""
    format_version: int = FORMAT_VERSION

    @classmethod
    def read(cls, folder: Path) -> "RunRecord | None":
        """None if it is missing, damaged or of another version."""
        try:
            record = cls(**_read_json(folder / RUN_RECORD))
        except TypeError:
            return None
        return record if record.format_version == FORMAT_VERSION else None

    def save(self, folder: Path) -> None:
        with output_file(folder / RUN_RECORD) as partial:
            partial.write_text(json.dumps(asdict(self), indent=1) + "\n")


def earlier_run(folder: Path) -> list[str]:
    """Patterns for what an earlier run of a method wrote here, and nobody changed."""
    record = _read_json(folder / RUN_RECORD)
    if "run_digest" not in record:
        return []
    if isinstance(record.get("files"), dict):
        return [RUN_RECORD, *unchanged(folder, record["files"])]
    # The first release kept one digest of them all.
    files = [*stem_files(files_in(folder)), folder / TRACKS]
    intact = record.get("stems_digest") == files_digest(files)
    return [RUN_RECORD, *(file.name for file in files if intact)]


def write_inventory(
    folder: Path, names: Iterable[str] | None = None, methods: dict[str, Any] | None = None
) -> None:
    """Note the tables, the figures and the page, and the methods that they show."""
    files = inventory(folder, names)
    record = {
        "generator": _GENERATOR,
        "format_version": FORMAT_VERSION,
        "files": files,
        "methods": methods,
    }
    with output_file(folder / INVENTORY) as partial:
        partial.write_text(json.dumps(record, indent=1) + "\n")


def earlier_summaries(folder: Path) -> list[str]:
    """Patterns for the tables and the page of an earlier comparison, if nobody changed them."""
    record = _read_json(folder / INVENTORY)
    if record.get("generator") == _GENERATOR and isinstance(record.get("files"), dict):
        return [INVENTORY, *unchanged(folder, record["files"])]
    return []


def noted_methods(folder: Path) -> dict[str, Any] | None:
    """What the last comparison here noted of its methods. None if it did not note them."""
    record = _read_json(folder / INVENTORY)
    methods = record.get("methods") if record.get("generator") == _GENERATOR else {}
    return methods if isinstance(methods, dict) else None


def adopt_first_release(folder: Path) -> None:
    """Give an inventory to a folder of the first release, known by its runs and its headings."""
    runs = map(_read_json, folder.glob(f"{RUNS}/*/*/{RUN_RECORD}"))
    if (folder / INVENTORY).exists() or not any("stems_digest" in run for run in runs):
        return
    signs: dict[str, Callable[[str], bool]] = {
        SCORES: _has_our_header,
        SUMMARY: lambda text: text.startswith("(5/6) is a mean over 5 of 6 scenes."),
        PAGE: lambda text: "<title>casa: comparison</title>" in text,
    }
    write_inventory(folder, [name for name in signs if signs[name](_beginning(folder / name))])


def _has_our_header(text: str) -> bool:
    header = next(csv.reader(text.splitlines()[:1]), [])
    known = (*LABELS, *(column.key for column in COLUMNS), *NOTES)
    return "status" in header and header == [name for name in known if name in header]


def _beginning(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(4096)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}
