"""Telling the user of choices that turned out to change nothing in a remix."""

import logging
from collections.abc import Collection

from casa.estimate.roles import OWN, ROLES
from casa.estimate.types import Tracks
from casa.listening.preferences import Preferences

_log = logging.getLogger(__name__)


def warn_of_idle_choices(
    given: Collection[str],
    level: float | None,
    preferences: Preferences,
    names: Collection[str],
    tracks: Tracks | None,
    label: str,
) -> None:
    """`given` are the gains that the user named for this run; a profile's may well be absent."""
    roles = [role for role in ROLES if role in preferences.gains and role not in names]
    if roles and tracks is None:
        _log.warning(
            "%s has no directions, so the gains by role (%s) do nothing.", label, ", ".join(roles)
        )
    elif tracks and OWN in roles and OWN in given and tracks.wearer is None:
        _log.warning("The wearer's voice was not found in %s, so that gain does nothing.", label)
    for name in given:
        if name not in names and name not in ROLES:
            _log.warning("%s turned out to have no %s, so that gain does nothing.", label, name)
    if level is not None and not preferences.hearing.amplifies:
        _log.warning("--level is unused without --audiogram or --compression.")
