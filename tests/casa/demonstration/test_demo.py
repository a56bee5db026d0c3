import re

import numpy as np

import casa
from casa.metrics.sdr import si_sdr_gains_db


def test_the_demo_prints_the_gain_of_the_files_that_it_wrote(tmp_path, run_casa):
    run = run_casa("demo", "-o", tmp_path)
    assert run.status == 0, run.err
    printed = float(re.search(r"gain: (\S+) dB", run.out)[1])

    def read(pattern):
        return [casa.read_audio(path)[0] for path in sorted(tmp_path.glob(pattern))]

    gains = si_sdr_gains_db(read("mix/voice_*"), read("scene/image_*"), *read("scene/mix.wav"))
    assert abs(printed - np.mean(gains)) <= 0.05 and printed > 20
    assert (tmp_path / "mix/report.html").is_file()
