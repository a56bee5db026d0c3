"""Rebuild the built-in codebook at the paper's size.

    python scripts/models/build_codebook.py TRAINING_SPEECH

The shipped file comes from 9.6 hours of LibriSpeech (Panayotov et al. 2015, CC BY 4.0).
"""

import argparse
from pathlib import Path

from casa.models.codebooks.building import build_codebook
from casa.models.codebooks.files import BUILT_IN, describe_codebook

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("speech", type=Path)
    build_codebook(parser.parse_args().speech, BUILT_IN, entries=100_000, frames=2_000_000)
    print(describe_codebook(), f"{BUILT_IN.stat().st_size / 1e6:.1f} MB")
