"""report.html: pictures of one separation, and its stems under live gain sliders."""

import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from html import escape
from pathlib import Path
from string import Template
from typing import BinaryIO

import numpy as np

from casa import __version__
from casa.audio.reading import open_sound_file
from casa.estimate.roles import ROLES
from casa.estimate.types import Tracks
from casa.report.content import describe_roles, describe_sources, describe_tracks
from casa.report.plot import tracks_svg
from casa.report.preview import PIECE_S, Preview

FILES = ("report.html", "tracks.svg", "report_audio")
"""Everything that `write_report` may write."""

PAGE, _PLOT, _AUDIO = FILES
PROFILE = "profile.toml"
_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = (
    *("pieces.js", "player.js", "spectrogram.js", "plots.js", "above.js", "mix.js"),
    *("command.js", "saving.js", "controls.js", "page.js"),
)
_PRIVACY = "{} the whole recording, muted talkers too. Share it only as you would the recording."


def write_report(
    folder: Path,
    names: Sequence[str],
    *,
    title: str,
    method: str,
    tracks: Tracks | None = None,
    gains_db: Mapping[str, float] | None = None,
    amplified: bool = False,
    profile_file: str = PROFILE,
    profile_names: Sequence[str] = (),
    notes: Sequence[str] = (),
) -> None:
    """Write the page for the stems `<name>.wav` in `folder`, and the plot of any tracks.

    The stems are read a piece at a time. The sliders start at `gains_db`. The command that saves a
    profile learns no new model for the `profile_names`, which `profile_file` already holds.
    """
    if tracks is not None and not tracks.azimuth_deg.size:
        tracks = None
    if tracks is not None:
        (folder / _PLOT).write_text(tracks_svg(tracks), "utf-8")
    with ExitStack() as stack:
        stems = [stack.enter_context(open_sound_file(folder / f"{name}.wav")) for name in names]
        page = stack.enter_context((folder / PAGE).open("wb"))
        first, preview = stems[0], Preview(stems)
        facts = [
            method,
            f"{first.samplerate / 1000:g} kHz",
            ("one channel", "two channels")[first.channels - 1],
        ]
        opening = Template(_asset("page.html")).substitute(
            title=escape(title),
            facts=escape(" · ".join(facts)),
            notes="".join(f"<li>{escape(note)}</li>" for note in dict.fromkeys(notes)),
            privacy=_PRIVACY.format(
                "This file holds" if preview.embedded else f"With {_AUDIO}, this page holds"
            ),
            version=__version__,
            style=_asset("page.css"),
        )
        page.write(opening.encode(errors="replace"))
        checks = _write_pieces(preview, page, folder / _AUDIO)
        outline = np.concatenate(preview.outline, axis=1)
        data = {
            "rate": preview.rate,
            "samples": preview.n_samples,
            "channels": first.channels,
            "pieceSeconds": PIECE_S,
            "audioFolder": _AUDIO,
            "mixPeak": preview.mix_peak,
            "outlineSeconds": PIECE_S / preview.cells_per_piece,
            "checks": checks,
            "title": title,
            "sources": describe_sources(names, tracks, gains_db or {}, outline),
            "roleNames": ROLES,
            "roles": describe_roles(names, tracks, gains_db or {}),
            "tracks": tracks and describe_tracks(names, tracks, first.frames / first.samplerate),
            "amplified": amplified,
            "profile": {"file": profile_file, "names": list(profile_names)},
        }
        text = json.dumps(data).replace("<", "\\u003c")
        script = "".join(map(_asset, _SCRIPTS))
        page.write(f'<script type="application/json" id="data">{text}</script>\n'.encode())
        page.write(f'<script>\n"use strict";\n{script}</script>\n</body>\n</html>\n'.encode())


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _write_pieces(preview: Preview, page: BinaryIO, beside: Path) -> list[int]:
    """Return a checksum of each piece's outline, by which a page knows its own sound."""
    checks = []
    for index, parts in enumerate(preview.pieces()):
        checks.append(zlib.crc32(preview.outline[-1].tobytes()))
        if preview.embedded:
            tag = b'<script type="application/json" id="piece-%d">' % index
            page.writelines([tag, *parts, b"</script>\n"])
        else:
            beside.mkdir(exist_ok=True)
            with (beside / f"{index}.js").open("wb") as script:
                script.writelines([b"document.currentScript.piece=", *parts, b";\n"])
                script.write(b"document.currentScript.check=%d;\n" % checks[-1])
    return checks
