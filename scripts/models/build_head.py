"""Rebuild the built-in head and its outline from MIT KEMAR, which Debian's libmysofa1 installs.

python scripts/models/build_head.py /usr/share/libmysofa/MIT_KEMAR_normal_pinna.sofa
"""

import argparse
from dataclasses import asdict

import numpy as np

import hrtf
from casa.tracker.spatial.steering import OUTLINE_PATH, SmoothedHrtf
from hrtf.files import BUILTIN_FORMAT_VERSION, BUILTIN_PATH


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sofa")
    head = hrtf.load(parser.parse_args().sofa)
    np.savez(
        BUILTIN_PATH,
        format_version=BUILTIN_FORMAT_VERSION,
        azimuth_deg=head.azimuth_deg,
        elevation_deg=head.elevation_deg,
        impulse_responses=head.impulse_responses.astype(np.float16),
    )
    np.savez(OUTLINE_PATH, **asdict(SmoothedHrtf.of(hrtf.builtin())))
    print(f"{BUILTIN_PATH}: {len(head.azimuth_deg)} directions")


if __name__ == "__main__":
    main()
