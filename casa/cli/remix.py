"""`casa remix`."""

from pathlib import Path
from typing import Annotated

import typer

from casa.cli.arguments import ForceOption, GainOption, parse_gains


def command(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT_DIR", help="A folder that `casa separate` wrote.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The WAV file to write.")
    ],
    gain: GainOption = None,
    force: ForceOption = False,
) -> None:
    """Mix the stems of a separation again, at other gains."""
    gains = parse_gains(gain)

    from casa.separation.remixing import remix

    remix(result, gains, output, force=force)
    typer.echo(f"Wrote {typer.format_filename(output)}")
