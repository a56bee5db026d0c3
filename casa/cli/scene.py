"""`casa scene`."""

from pathlib import Path
from typing import Annotated

import typer

from casa.cli.arguments import ForceOption


def command(
    spec: Annotated[Path, typer.Argument(help="The scene file (TOML).")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")],
    seed: Annotated[int | None, typer.Option(min=0, help="Replaces the file's seed.")] = None,
    force: ForceOption = False,
) -> None:
    """Render a scene, or a seeded set of random scenes, to test methods on."""
    from casa.scenes.job import render_scenes

    folders = render_scenes(spec, output, seed=seed, force=force)
    typer.echo(f"Wrote {len(folders)} scene{'s' * (len(folders) > 1)} to {output}")
