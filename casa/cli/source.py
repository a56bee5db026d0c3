"""`casa source`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from casa.cli.arguments import ForceOption, files_argument

app = typer.Typer(help="Save models of single sounds, to give to `separate --source`.")


@app.command()
def fit(
    clips: Annotated[
        list[Path],
        files_argument("CLIP...", "The sound alone, at any rate and level: files or folders."),
    ],
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="The file to write.")],
    talker: Annotated[
        bool | None,
        Option("--talker/--no-talker", help="Is it one person speaking? Default: the clips tell."),
    ] = None,
    components: Annotated[
        int | None,
        Option(metavar="N", help="For algonquin and scale-sum. Default: 2, or 25 for a talker."),
    ] = None,
    force: ForceOption = False,
) -> None:
    """Model a noise or a talker from a few seconds of it."""
    from casa.sources.fitting import fit_source

    model = fit_source([*clips], output, talker=talker, components=components, force=force)
    kind = "a talker" if model.spectral.is_talker else "a sound other than a talker"
    typer.echo(f"Wrote {output}, a model of {kind}.")
