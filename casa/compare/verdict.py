"""Which method is best, in words."""

from casa.compare.columns import HEADLINE
from casa.compare.contenders import TRUE_IMAGES
from casa.compare.results import Comparison


def verdict(comparison: Comparison) -> list[str]:
    """Sentences on the method that is ahead of the most others, pair by pair on shared scenes.

    Plain means would favour a method that failed on the hard scenes.
    """
    means = {method: comparison.mean(method) for method in comparison.methods}
    scored = [method for method, mean in means.items() if mean.scored]
    oracles = [m for m in scored if any(score.told == TRUE_IMAGES for score in comparison.of(m))]
    rivals = [method for method in scored if method not in oracles]
    if not scored:
        return ["No method has an SI-SDR gain, so none is best."]
    aside = [f"Not ranked, for knowing the true images: {', '.join(oracles)}."] * bool(oracles)
    if len(rivals) < 2:
        return [f"There is nothing to rank {rival} against." for rival in rivals] + aside
    gaps = {a: {b: comparison.difference(a, b) for b in rivals if b != a} for a in rivals}
    best = max(rivals, key=lambda m: (sum(gap.ahead for gap in gaps[m].values()), means[m].value))
    groups: dict[str, list[str]] = {}
    for other, gap in gaps[best].items():
        if not gap.scored:
            words = "It shares no scene with"
        elif gap.tied:
            words = "It ties with"
        elif not gap.ahead:
            words = "On the scenes that they share, it is behind"
        else:
            words = f"Its lead is {'sure' if gap.sure else 'open'} against"
        groups.setdefault(words, []).append(other)
    mean = means[best]
    failed = f" It failed on {mean.failed} more." if mean.failed else ""
    unlike = len({s.scored_on for s in comparison.scores if s.method in rivals and s.values}) > 1
    return [
        f"Best by SI-SDR gain: {best}, with {HEADLINE.format(mean.value or 0, '+')} dB over "
        f"{mean.scored} scene{'s' * (mean.scored > 1)}.{failed}",
        *(f"{words} {', '.join(others)}." for words, others in groups.items()),
        *aside,
        *["Not all were scored on the same talkers and channels."] * unlike,
    ]
