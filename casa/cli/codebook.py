"""`casa codebook`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from casa.cli.arguments import ForceOption, files_argument

if TYPE_CHECKING:
    from casa.models.codebooks.building import Built

app = typer.Typer(help="Build, count, hear and inspect codebooks of speech spectra.")

_Codebook = Annotated[
    str, Argument(metavar="CODEBOOK", help="A codebook file, or the word builtin.")
]
_Speech = Annotated[
    list[Path],
    files_argument("SPEECH...", "Files, or folders of them, at any rate and level."),
]
_Output = Annotated[Path, Option("-o", "--output", metavar="FILE", help="The file to write.")]
_Cut = Annotated[
    int | None, Option(metavar="N", help="Cut the codebook's tree at this size first.")
]
_Jobs = Annotated[
    int, Option(metavar="N", help="Processes for analysing and counting, which share the cores.")
]
_Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Analyse and count on this Dask cluster.")
]


@app.command()
def build(
    speech: _Speech,
    output: _Output,
    entries: Annotated[
        int | None, Option(metavar="N", help="Default: one for 20 frames, up to 100,000.")
    ] = None,
    frames: Annotated[
        int | None, Option(metavar="N", help="How many to cluster. Default: up to 2,000,000.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Chooses the frames to cluster.")] = 0,
    jobs: _Jobs = 1,
    scheduler: _Scheduler = None,
    force: ForceOption = False,
) -> None:
    """Cluster speech by Ward's method and count its transitions. Resumes if interrupted."""
    from casa.models.codebooks.building import build_codebook

    built = build_codebook(
        speech,
        output,
        entries=entries,
        frames=frames,
        seed=seed,
        jobs=jobs,
        scheduler=scheduler,
        force=force,
    )
    _tell(built, output)


@app.command()
def count(
    codebook: _Codebook,
    speech: _Speech,
    output: _Output,
    entries: _Cut = None,
    jobs: _Jobs = 1,
    scheduler: _Scheduler = None,
    force: ForceOption = False,
) -> None:
    """Keep a codebook's spectra, and count their transitions on other speech."""
    from casa.models.codebooks.building import count_codebook

    built = count_codebook(
        _path(codebook),
        speech,
        output,
        entries=entries,
        jobs=jobs,
        scheduler=scheduler,
        force=force,
    )
    _tell(built, output)


@app.command()
def encode(
    codebook: _Codebook,
    speech: Annotated[Path, Argument(metavar="INPUT", help="A recording of speech.")],
    output: _Output,
    entries: _Cut = None,
    force: ForceOption = False,
) -> None:
    """Rebuild speech from its quantised magnitudes and its own phase, as a WAV file."""
    from casa.models.codebooks.encoding import encode_speech

    encode_speech(_path(codebook), speech, output, entries=entries, force=force)
    typer.echo(f"{typer.format_filename(speech)} -> {typer.format_filename(output)}")


@app.command()
def info(
    file: Annotated[
        str, Argument(metavar="[FILE]", help="A codebook file, or the word builtin.")
    ] = "builtin",
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Describe a codebook."""
    from casa.models.codebooks.files import describe_codebook

    facts = describe_codebook(_path(file))
    if as_json:
        typer.echo(json.dumps(facts, indent=2))
        return
    text = (
        "entries      {entries:,}, {entries_without_successor:,} with no counted successor\n"
        "frames       {frames:,} clustered\n"
        "transitions  {transitions:,} counted, {distinct_transitions:,} different\n"
        "noise        {quantisation_noise_db} dB on the counted speech\n"
        "bands        {bands} of {band_erb:g} ERB up to {top_hz:g} Hz, floor {floor_db:g} dB\n"
        "analysis     {rate} Hz, window {window}, FFT {fft_size}, hop {hop}"
    )
    typer.echo(text.format(**facts, **facts["analysis"]))


def _path(codebook: str) -> Path | None:
    return None if codebook == "builtin" else Path(codebook)


def _tell(built: "Built", output: Path) -> None:
    book = built.codebook
    skipped = f" ({len(built.skipped):,} more skipped)" if built.skipped else ""
    typer.echo(
        f"{typer.format_filename(output)}: {book.n_entries:,} entries from {book.sizes.sum():,} "
        f"frames, and {book.counts.total:,} transitions in {built.clips:,} file(s){skipped}"
    )
