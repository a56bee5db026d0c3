"""Where the sources of a scene are, where the listener faces, and the room around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

import hrtf
from casa.scenes.mixing import Source
from casa.scenes.own_voice import MOUTH_M, OwnVoice
from casa.scenes.shoebox import Shoebox
from casa.scenes.simulated_room import SimulatedRoom
from casa.scenes.source_spec import SourceSpec
from casa.scenes.spaces import FreeField, Route, Space, unmeasured
from casa.scenes.spec import Spec
from casa.scenes.surroundings import CLEARANCE_M
from casa.scenes.toml_table import Number, TomlTable
from casa.scenes.turning import STEP_S, following_yaw, sway
from hrtf.directions import Floats

_ATTEMPTS = 2000
_CHECKS = 200  # moments along a route
_EAR_HEIGHT_M = 1.3
_OFF_CENTRE = (0.46, 0.53)  # At the very centre, opposite reflections would coincide.


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """Each source's route in the room and its distance, and the room if it is simulated."""

    routes: list[Route | None]
    distances_m: list[float]
    room: Shoebox | None
    listener_m: Floats


def draw_layout(
    spec: Spec,
    space: Space,
    spans_s: Sequence[tuple[float, float]],
    duration_s: float,
    rng: np.random.Generator,
) -> Layout:
    """Routes over each source's (start, stop) that keep the talkers apart and inside the room."""
    time_s, sizing = np.linspace(0, duration_s, _CHECKS), rng.spawn(1)[0]
    for _ in range(_ATTEMPTS):
        routes = [
            _draw_route(source, *span, rng) if source.azimuth_deg else None
            for source, span in zip(spec.sources, spans_s, strict=True)
        ]
        distances_m = [source.distance_m.draw(sizing) for source in spec.sources]
        layout = Layout(routes, distances_m, *_draw_room(spec, sizing))
        fault = _crowding(spec, space, routes, time_s) or _outside(spec, layout, time_s)
        if fault is None:
            return layout
    raise fault or AssertionError


def draw_yaw(
    spec: Spec,
    layout: Layout,
    turns: Sequence[tuple[float, int]],
    duration_s: float,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Moments, and the listener's yaw at them."""
    if spec.listener is None:
        return np.zeros(1), np.zeros(1)
    table, turning = spec.listener
    time_s = np.arange(0, duration_s + STEP_S, STEP_S)
    if turning.yaw_deg:
        angles = [number.draw(rng) for number in turning.yaw_deg]
        times_s = _draw_times(table, turning.time_s, rng)
        angles *= max(len(times_s) // len(angles), 1)
        yaw = np.interp(time_s, times_s or np.linspace(0, duration_s, len(angles)), angles)
    else:
        others = [(start_s, route) for start_s, k in turns if (route := layout.routes[k])]
        yaw = following_yaw(turning, others, time_s, rng)
    return time_s, yaw + sway(turning, time_s, rng)


def seat(
    described: SourceSpec,
    source: Source,
    space: Space,
    layout: Layout,
    index: int,
    yaw: tuple[Floats, Floats],
    rng: np.random.Generator,
) -> Source:
    """Source `index` with its route as the turning listener hears it, and its own acoustics."""
    route, distance_m, heard = layout.routes[index], layout.distances_m[index], space
    if described.wearer:
        route = Route(yaw[0], yaw[1], np.zeros(len(yaw[0])), yaw[1])
        distance_m, heard = MOUTH_M, OwnVoice(space)
    elif route is None:
        return source
    else:
        route = route.turned(*yaw)
        _require_measured(described, space, route)
    if layout.room is not None and isinstance(space, FreeField):
        heard = SimulatedRoom(heard, space.head, layout.room, layout.listener_m, distance_m, rng)
    return replace(source, route=route, space=heard)


def _draw_route(spec: SourceSpec, start_s: float, stop_s: float, rng: np.random.Generator) -> Route:
    azimuth, elevation = (
        [number.draw(rng) for number in numbers]
        for numbers in (spec.azimuth_deg, spec.elevation_deg)
    )
    time_s = _draw_times(spec.table, spec.time_s, rng)
    count = max(len(azimuth), len(elevation), len(time_s))
    return Route(
        time_s or np.linspace(start_s, stop_s, count).tolist(),
        azimuth * (count // len(azimuth)),
        elevation * (count // len(elevation)) if elevation else [0.0] * count,
    )


def _draw_times(
    table: TomlTable, numbers: Sequence[Number], rng: np.random.Generator
) -> list[float]:
    time_s = [number.draw(rng) for number in numbers]
    if np.any(np.diff(time_s) <= 0):
        raise table.mistake("time_s", "each time must be later than the one before")
    return time_s


def _draw_room(spec: Spec, rng: np.random.Generator) -> tuple[Shoebox | None, Floats]:
    if (described := spec.shoebox) is None:
        return None, np.zeros(3)
    length, width, height = (number.draw(rng) for number in described.size_m)
    listener_m = [number.draw(rng) for number in described.listener_m]
    usual_m = [_OFF_CENTRE[0] * length, _OFF_CENTRE[1] * width, _EAR_HEIGHT_M]
    t60_s, brightness = described.t60_s.draw(rng), described.brightness.draw(rng)
    return Shoebox((length, width, height), t60_s, brightness), np.array(listener_m or usual_m)


def _crowding(
    spec: Spec, space: Space, routes: Sequence[Route | None], time_s: Floats
) -> Exception | None:
    """The mistake, if two talkers come too close while neither is away."""
    places = [
        (space.place(route).vectors(time_s), talker.away_at(time_s))
        for talker, route in zip(spec.talkers, routes, strict=False)
        if route
    ]
    for (one, gone), (other, also_gone) in combinations(places, 2):
        gaps = hrtf.angle_between_deg(one, other)[~(gone | also_gone)]
        if gaps.min(initial=180) < spec.min_separation_deg - 1e-6:
            complaint = f"the talkers cannot be kept {spec.min_separation_deg:g} apart"
            return spec.table.mistake("min_separation_deg", complaint)
    return None


def _outside(spec: Spec, layout: Layout, time_s: Floats) -> Exception | None:
    """The mistake, if the listener or a source is not inside the simulated room."""
    if spec.shoebox is None or layout.room is None:
        return None
    size_m = np.array(layout.room.size_m)
    room = f"the room of {' x '.join(f'{side:.3g}' for side in size_m)} m"

    def inside(places_m: Floats, margin_m: float) -> bool:
        return bool(np.all((places_m >= margin_m) & (places_m <= size_m - margin_m)))

    if not inside(layout.listener_m, MOUTH_M):
        complaint = f"the listener must be at least {MOUTH_M} m inside {room}"
        return spec.shoebox.table.mistake("listener_m", complaint)
    for source, route, distance_m in zip(
        spec.sources, layout.routes, layout.distances_m, strict=True
    ):
        ways = route.vectors(np.union1d(time_s, route.time_s)) if route else np.zeros(3)
        if not inside(layout.listener_m + distance_m * ways, CLEARANCE_M):
            complaint = f"{distance_m:.3g} m from the listener lies outside {room}. Come closer"
            return source.table.mistake("distance_m", f"{complaint}, or enlarge size_m")
    return None


def _require_measured(spec: SourceSpec, space: Space, route: Route) -> None:
    time_s = np.union1d(np.linspace(route.time_s[0], route.time_s[-1], _CHECKS), route.time_s)
    azimuth, elevation = np.unique(np.round(route.at(time_s), 1), axis=1)
    outside = np.flatnonzero(unmeasured(space, hrtf.unit_vectors(azimuth, elevation)))
    if len(outside):
        azimuth, elevation = azimuth[outside[0]], elevation[outside[0]]
        level_too = unmeasured(space, hrtf.unit_vectors([azimuth], 0))[0]
        turned = ", where the listener's turning brings it" if np.any(route.yaw_deg) else ""
        raise spec.table.mistake(
            "azimuth_deg" if level_too else "elevation_deg",
            f"the head or room was not measured around azimuth {azimuth:.0f} "
            f"(positive is left), elevation {elevation:.0f}{turned}",
        )
