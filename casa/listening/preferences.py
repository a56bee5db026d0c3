"""A listener's choices for one run: a profile, and the options that win over it."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike

from casa.listening.hearing import Amplification, AudiogramLike
from casa.listening.profile import Profile, load_profile
from casa.synthesis.gains import check_gains

ProfileLike = Profile | str | PathLike[str]


@dataclass(frozen=True, slots=True, eq=False)
class Preferences:
    """What a `RemixChain` takes, and the profile, whose `models` a method takes."""

    gains: Mapping[str, float]
    hearing: Amplification
    profile: Profile


def gather_preferences(
    gains: Mapping[str, float],
    profile: ProfileLike | None = None,
    audiogram: AudiogramLike | None = None,
    compression: float | None = None,
    level: float | None = None,
) -> Preferences:
    """Read and check them all."""
    if not isinstance(profile, Profile):
        profile = Profile() if profile is None else load_profile(profile)
    hearing = profile.hearing.changed(audiogram, compression, level)
    return Preferences({**profile.gains, **check_gains(gains, None)}, hearing, profile)
