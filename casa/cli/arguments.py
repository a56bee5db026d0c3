"""Options that several commands share, and how their text is read."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from casa.cli.wildcards import expand_wildcards
from casa.errors import InputError

GainOption = Annotated[
    list[str] | None,
    typer.Option(
        "--gain",
        metavar="NAME=DB",
        help="Change a stem's level in the remix; -inf mutes. Repeatable.",
    ),
]
ForceOption = Annotated[
    bool,
    typer.Option("--force", help="Also overwrite what this command did not write from this input."),
]


def files_argument(metavar: str, help: str) -> Any:
    """One or more files or folders, with wildcards expanded where the shell did not."""
    return typer.Argument(metavar=metavar, help=help, callback=expand_wildcards)


def named_values(option: str, texts: Iterable[str] | None, example: str) -> dict[str, str]:
    """NAME=VALUE texts as a mapping."""
    values: dict[str, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise InputError(f"{option} {text} needs a name and a value, as in {option} {example}.")
        if name in values:
            raise InputError(f"{option} names {name} twice.")
        values[name] = value
    return values


def parse_gains(texts: Iterable[str] | None) -> dict[str, float]:
    """NAME=DB texts, with or without the unit, a decimal comma or a typeset minus."""
    gains = {}
    for name, text in named_values("--gain", texts, "voice_1=-6").items():
        number = text.lower().removesuffix("db").replace(",", ".")
        try:
            gains[name] = float(number.replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-"))
        except ValueError:
            raise InputError(f"The gain {text} of {name} is not a number of dB, or -inf.") from None
    return gains


def parse_channels(text: str | None) -> list[int] | None:
    """Channel numbers with commas between them."""
    try:
        return None if text is None else [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(f"--channels {text} should be numbers, as in --channels 1,2.") from None
