"""`casa remix`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from casa.cli.arguments import (
    AudiogramOption,
    CompressionOption,
    ForceOption,
    GainOption,
    LevelOption,
    ProfileOption,
    parse_gains,
)


def command(
    result: Annotated[
        Path, typer.Argument(metavar="RESULT_DIR", help="A folder that `casa separate` wrote.")
    ],
    output: Annotated[
        Path, Option("-o", "--output", metavar="FILE", help="The WAV file to write.")
    ],
    gain: GainOption = None,
    profile: ProfileOption = None,
    audiogram: AudiogramOption = None,
    compression: CompressionOption = None,
    level: LevelOption = None,
    snr: Annotated[
        list[str] | None,
        Option(metavar="NAME=DB", help="Set one stem's power this far above all the rest."),
    ] = None,
    match_loudness: Annotated[
        bool, Option("--match-loudness", help="Make the remix as loud as the recording.")
    ] = False,
    bits: Annotated[
        int | None, Option(metavar="16|24", help="Write integers that never clip, not floats.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Mix the stems of a separation again, at other gains."""
    gains, ratio = parse_gains(gain), parse_gains(snr, "--snr")

    from casa.separation.remixing import remix

    remix(
        result,
        gains,
        output,
        profile=profile,
        audiogram=audiogram,
        compression=compression,
        level=level,
        snr=ratio or None,
        match_loudness=match_loudness,
        bits=bits,
        force=force,
    )
    typer.echo(f"Wrote {typer.format_filename(output)}")
