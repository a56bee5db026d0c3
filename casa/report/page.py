"""report.html: pictures of one separation, and its stems under live gain sliders."""

import json
from base64 import b64encode
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from html import escape
from pathlib import Path
from string import Template
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from casa import __version__
from casa.audio.reading import open_sound_file
from casa.estimate.types import BACKGROUND, Tracks
from casa.report.plot import COLOURS, azimuth_reach_deg, tracks_svg
from casa.report.preview import PIECE_S, Preview

FILES = ("report.html", "tracks.svg", "report_audio")
"""Everything that `write_report` may write."""

PAGE, _PLOT, _AUDIO = FILES
_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = ("pieces.js", "player.js", "spectrogram.js", "plots.js", "command.js", "page.js")
_BACKGROUND_COLOUR = "#7d8796"
_MOST_TRACK_FRAMES = 20_000


def write_report(
    folder: Path,
    names: Sequence[str],
    *,
    title: str,
    method: str,
    tracks: Tracks | None = None,
    gains_db: Mapping[str, float] | None = None,
    amplified: bool = False,
    notes: Sequence[str] = (),
) -> None:
    """Write the page for the stems `<name>.wav` in `folder`, and the plot of any tracks.

    The stems are read a piece at a time. The sliders start at `gains_db`.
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
            notes="".join(f"<li>{escape(note)}</li>" for note in notes),
            version=__version__,
            style=_asset("page.css"),
        )
        page.write(opening.encode(errors="replace"))
        _write_pieces(preview, page, folder / _AUDIO)
        outline = np.concatenate(preview.outline, axis=1)
        data = {
            "rate": preview.rate,
            "samples": preview.n_samples,
            "channels": first.channels,
            "pieceSeconds": PIECE_S,
            "audioFolder": _AUDIO,
            "mixPeak": preview.mix_peak,
            "outlineSeconds": PIECE_S / preview.cells_per_piece,
            "sources": [
                _source(index, name, (gains_db or {}).get(name, 0.0), outline[index])
                for index, name in enumerate(names)
            ],
            "tracks": tracks and _tracks(tracks),
        }
        text = json.dumps(data).replace("<", "\\u003c")
        script = "".join(map(_asset, _SCRIPTS))
        page.write(f'<script type="application/json" id="data">{text}</script>\n'.encode())
        page.write(f'<script>\n"use strict";\n{script}</script>\n</body>\n</html>\n'.encode())


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text("utf-8")


def _write_pieces(preview: Preview, page: BinaryIO, beside: Path) -> None:
    for index, parts in enumerate(preview.pieces()):
        if preview.embedded:
            tag = b'<script type="application/json" id="piece-%d">' % index
            page.writelines([tag, *parts, b"</script>\n"])
        else:
            beside.mkdir(exist_ok=True)
            with (beside / f"{index}.js").open("wb") as script:
                script.writelines([b"document.currentScript.piece=", *parts, b";\n"])


def _floats(values: ArrayLike) -> str:
    return b64encode(np.asarray(values, "<f4").tobytes()).decode()


def _source(index: int, name: str, gain_db: float, outline: ArrayLike) -> dict[str, object]:
    muted = bool(gain_db == -np.inf)
    return {
        "name": name,
        "colour": _BACKGROUND_COLOUR if name == BACKGROUND else COLOURS[index % len(COLOURS)],
        "gainDb": 0.0 if muted else float(gain_db),
        "muted": muted,
        "outline": _floats(outline),
    }


def _tracks(tracks: Tracks) -> dict[str, object]:
    shown = slice(None, None, -(-len(tracks.time_s) // _MOST_TRACK_FRAMES))
    series = {
        "azimuth": tracks.azimuth_deg,
        "azimuthSpread": tracks.azimuth_spread_deg,
        "elevation": tracks.elevation_deg,
        "elevationSpread": tracks.elevation_spread_deg,
        "activity": tracks.activity,
    }
    return {
        "time": _floats(tracks.time_s[shown]),
        "azimuthReach": azimuth_reach_deg(tracks),
        "voices": [
            {key: _floats(values[voice, shown]) for key, values in series.items()}
            for voice in range(len(tracks.azimuth_deg))
        ],
    }
