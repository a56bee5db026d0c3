"""Speech spectra in ERB bands, clustered by Ward's method, with the transitions between them.

Importing the package compiles nothing. The kernels are in `ward`, `quantise` and `sampler`.
"""

from codebook.analysis import Analysis
from codebook.counts import Counts, count_transitions
from codebook.errors import CodebookError
from codebook.tree import MAX_ENTRIES, Codebook

__all__ = ["MAX_ENTRIES", "Analysis", "Codebook", "CodebookError", "Counts", "count_transitions"]
