"""Write an estimate.h5 into a folder, on disks that fill at each of many sizes."""

import resource
import sys
from pathlib import Path

import numpy as np

from casa.estimate.types import Spectra
from casa.separation.estimate_file import open_estimate

levels = np.ones((2, 100, 58), np.float32)
highest = resource.getrlimit(resource.RLIMIT_FSIZE)[1]
for most_bytes in range(0, 470_000, 12_288):
    resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, highest))
    try:
        with open_estimate(Path(sys.argv[1])) as estimate:
            for _ in range(3):
                estimate.add_spectra(Spectra(np.arange(100.0), np.arange(58.0), levels, levels))
    except OSError as error:
        print(error.strerror)
