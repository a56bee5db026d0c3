"""`casa hrtf`."""

import json
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Inspect a head (a set of head-related transfer functions).")


@app.command()
def info(
    file: Annotated[
        Path | None, typer.Argument(help="A SOFA or MATLAB file. Default: the built-in head.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show what was understood of a head, and what was corrected."""
    from casa.models.heads import describe_head

    head = describe_head(file)
    if as_json:
        typer.echo(json.dumps(head, indent=2))
        return
    rows = [
        ("head", head["name"]),
        ("directions", f"{head['directions']}{', horizontal only' * head['horizontal_only']}"),
        (
            "azimuth",
            "{:g} to {:g} degrees, positive to the left".format(*head["azimuth_range_deg"]),
        ),
        ("elevation", "{:g} to {:g} degrees".format(*head["elevation_range_deg"])),
        ("at ear height", f"a measurement within {head['widest_horizontal_gap_deg']:g} degrees"),
        (
            f"at azimuth {head['leftmost_azimuth_deg']:+.0f}",
            f"the left ear is {head['time_difference_ms']:g} ms earlier "
            f"and {head['level_difference_db']:g} dB louder",
        ),
        *(("note", note) for note in head["notes"]),
        ("tracking", head["refusal"] or "usable"),
    ]
    for label, text in rows:
        typer.echo(f"{label:<16}{text}")
