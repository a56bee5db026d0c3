"""Two talkers, 7 s each at 16 kHz. CREDITS.md says whose they are."""

from pathlib import Path

SPEECH_FILES = tuple(Path(__file__).with_name(name) for name in ("english.flac", "italian.flac"))
