"""`casa demo`."""

from pathlib import Path
from typing import Annotated

import typer

from casa.cli.arguments import ForceOption


def command(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="DIR", help="Where the files go.")
    ] = Path("casa-demo"),
    force: ForceOption = False,
) -> None:
    """Render a conversation, separate it, and print the gain."""
    from statistics import fmean

    from casa.demonstration.demo import demo

    result = demo(output, force=force)
    folder = typer.format_filename(result.separation.folder or output)
    each = " and ".join(f"{gain:.1f}" for gain in result.gains_db)
    typer.echo(
        f"SI-SDR gain: {fmean(result.gains_db):.1f} dB ({each} for the two talkers), "
        "in a noisy room, with a turning head and no options.\n"
        f"The mixture:        {typer.format_filename(result.scene / 'mix.wav')}\n"
        f"Stems and tracks:   {folder}\n"
        f"To look and listen: {Path(folder, 'report.html')}"
    )
