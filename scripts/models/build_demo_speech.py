"""Rebuild the demo's speech from two Debian packages. Decoding G.722 needs PyAV (`av`).

apt-get download pocketsphinx-testdata asterisk-core-sounds-it-g722
for package in *.deb; do dpkg -x "$package" unpacked; done
python scripts/models/build_demo_speech.py unpacked
"""

import argparse
from pathlib import Path

import av
import numpy as np
import soundfile

from casa.filterbanks.protocol import RATE
from casa.scenes.sounds import SPEECH_FILES

SECONDS = 7


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path, help="the folder that the packages were unpacked into")
    shared = parser.parse_args().root / "usr/share"

    novel = shared / "pocketsphinx/test/data/librivox/sense_and_sensibility_01_austen_64kb-0870.wav"
    english = soundfile.read(novel, dtype="int16")[0]
    prompt = next(shared.glob("asterisk/sounds/it_*/vm-intro.g722"))
    with av.open(str(prompt), format="g722") as stream:
        italian = np.concatenate([frame.to_ndarray()[0] for frame in stream.decode(audio=0)])

    for path, samples in zip(SPEECH_FILES, (english, italian), strict=True):
        soundfile.write(path, samples[: SECONDS * RATE], RATE, "PCM_16")
        print(path.name, path.stat().st_size, "bytes")


if __name__ == "__main__":
    main()
