"""`casa profile`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from casa.cli.arguments import (
    AudiogramOption,
    CompressionOption,
    LevelOption,
    named_files,
    parse_gains,
)

if TYPE_CHECKING:
    from casa.listening.profile import Profile


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The profile, a TOML file.")],
    person: Annotated[
        list[str] | None,
        Option(metavar="NAME=CLIP_OR_MODEL", help="Someone to know by voice. Repeatable."),
    ] = None,
    sound: Annotated[
        list[str] | None,
        Option(metavar="NAME=CLIP_OR_MODEL", help="A sound to know again. Repeatable."),
    ] = None,
    gain: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=DB",
            help="For a person, a sound, front, own, others or background. Repeatable.",
        ),
    ] = None,
    audiogram: AudiogramOption = None,
    compression: CompressionOption = None,
    level: LevelOption = None,
    remove: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name, a role, audiogram, compression or level. Repeatable."),
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Begin a new profile if FILE holds something else.")
    ] = False,
) -> None:
    """Make or change a listener's profile. With no option, show it."""
    people = named_files("--person", person, "anna=clip.wav")
    sounds = named_files("--sound", sound, "fan=clip.wav")
    gains = parse_gains(gain)

    from casa.listening.profile import load_profile

    if people or sounds or gains or remove or {audiogram, compression, level} != {None}:
        from casa.listening.profile_editing import edit_profile

        profile = edit_profile(
            file,
            people={**people},
            sounds={**sounds},
            gains=gains,
            audiogram=audiogram,
            compression=compression,
            level=level,
            remove=remove or (),
            force=force,
        )
        typer.echo(f"Wrote {typer.format_filename(file)}")
    else:
        profile = load_profile(file)
    rows = list(_describe(profile))
    for label, text in rows:
        typer.echo(f"{label:<{max(len(label) for label, _ in rows)}}  {text}")


def _describe(profile: "Profile") -> Iterator[tuple[str, str]]:
    from casa.listening.prescription import FREQUENCIES_HZ, nal_r_db

    gains = {n: f"{g:+g} dB" if g > float("-inf") else "muted" for n, g in profile.gains.items()}
    for name, path in profile.models.items():
        kind, unset = ("Person", "by role") if name in profile.people else ("Sound", "+0 dB")
        missing = "" if path.is_file() else f"; {typer.format_filename(path)} is missing"
        yield f"{kind} {name}", gains.pop(name, unset) + missing
    for name, text in gains.items():
        yield f"Gain of {name}", text
    hearing = profile.hearing
    if audiogram := hearing.audiogram:
        left_db, right_db = nal_r_db(audiogram).tolist()
        for label, numbers in (
            ("Audiogram, Hz", audiogram.frequency_hz),
            ("  left, dB HL", audiogram.left_db_hl),
            ("  right, dB HL", audiogram.right_db_hl),
            ("NAL-R, Hz", FREQUENCIES_HZ.tolist()),
            ("  left, dB", left_db),
            ("  right, dB", right_db),
        ):
            yield label, "".join(f"{number:<7.0f}" for number in numbers).rstrip()
    yield "Compression", f"{hearing.compression:g} to 1" if hearing.compression > 1 else "none"
    yield "Full scale", f"{hearing.level_db_spl:g} dB SPL"
