"""The numbers in scores.csv, and how they are shown."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Column:
    """`metric` is what measures it, and `section` the table that shows it, if any."""

    key: str
    label: str
    metric: str | None
    section: str | None
    decimals: int = 1
    higher_is_better: bool = True

    def format(self, value: float, sign: str = "") -> str:
        return f"{value:{sign}z.{self.decimals}f}"

    def signed(self, value: float) -> str:
        """With its true sign, and with up to three more decimals if it would round to zero."""
        enough = (n for n in range(self.decimals, self.decimals + 4) if round(value, n))
        return f"{value:{'+' if value else 'z'}.{next(enough, self.decimals)}f}"

    @property
    def titled(self) -> str:
        """The label, and which way is better."""
        return f"{self.label} ({'higher' if self.higher_is_better else 'lower'} is better)"


_SOUND, _HEARING, _PLACE, _COST = "Sound", "Hearing", "Place", "Identity and time"
_TURNS = "Who spoke when"

HEADLINE = Column("si_sdr_gain_db", "SI-SDR gain, dB", "si-sdr", _SOUND)
DELAY = Column("delay_ms", "Delay removed, ms", "si-sdr", None, 2, False)
COLUMNS = (
    HEADLINE,
    Column("si_sdr_db", "SI-SDR, dB", "si-sdr", None),
    Column("output_snr_db", "Output SNR, dB", "si-sdr", _SOUND),
    Column("stoi", "STOI", "stoi", _SOUND, 3),
    Column("stoi_gain", "STOI gain", "stoi", None, 3),
    Column("pesq", "PESQ", "pesq", _SOUND, 2),
    Column("pesq_gain", "PESQ gain", "pesq", None, 2),
    Column("mbstoi", "MBSTOI", "mbstoi", _HEARING, 3),
    Column("mbstoi_gain", "MBSTOI gain", "mbstoi", None, 3),
    Column("haspi", "HASPI", "haspi", _HEARING, 3),
    Column("haspi_gain", "HASPI gain", "haspi", None, 3),
    Column("itd_error_us", "ITD error, us", "cues", _PLACE, 0, False),
    Column("ild_error_db", "ILD error, dB", "cues", _PLACE, 2, False),
    Column("azimuth_error_deg", "Azimuth error, deg", "directions", _PLACE, 1, False),
    Column("elevation_error_deg", "Elevation error, deg", "directions", _PLACE, 1, False),
    Column("left_right_error_deg", "Left-right error, deg", "directions", _PLACE, 1, False),
    Column("diarisation_error_pct", "Diarisation error, %", "diarisation", _TURNS, 1, False),
    Column("wrong_stem_pct", "Speech in the wrong stem, %", "wrong-stem", _TURNS, 1, False),
    Column("counted_right_pct", "Counted right, %", "counting", _TURNS, 0),
    Column("count_error", "Count error", "counting", _TURNS, 2, False),
    Column("identity_swaps", "Identity swaps", "swaps", _COST, 2, False),
    Column("lock_on_s", "Lock-on, s", "directions", _COST, 2, False),
    DELAY,
    Column("run_time_s", "Run time, s", None, _COST, 2, False),
    Column("cpu_time_s", "CPU time, s", None, _COST, 2, False),
)
GAINS = tuple(
    column.key.removesuffix("_gain") for column in COLUMNS if column.key.endswith("_gain")
)
"""The columns that are also given less the mixture's value."""
