"""What a reader is told: the verdict, the tables, the figures and the excerpts."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from casa import InputError, compare_methods
from casa.compare import tables
from casa.compare.columns import HEADLINE
from casa.compare.latex import as_latex
from casa.compare.listening import fullest_window
from casa.compare.results import Comparison, Score
from casa.compare.verdict import verdict


def comparison_of(methods):
    def score(scene, method, value):
        if isinstance(value, str):
            return Score(str(scene), method, "", value, note="A reason.")
        told = "true images" if method == "oracle" else ""
        return Score(str(scene), method, "", "ok", told, values={HEADLINE.key: value})

    return Comparison([score(i, m, v) for m in methods for i, v in enumerate(methods[m])], Path())


@pytest.mark.parametrize(
    ("value", "text"), [(-0.03, "-0.03"), (-1e-9, "-0.0"), (46.63, "+46.6"), (0.0, "0.0")]
)
def test_the_end_of_an_interval_keeps_its_sign(value, text):
    assert HEADLINE.signed(value) == text


def test_differences_are_put_in_words_and_failures_under_the_right_name():
    first = [5, 6, 7, "failed"]
    result = comparison_of({"a": first, "b": [0, 1.1, 2, 3], "c": [9, 2, 8, 1], "d": [5, 6, 7, 8]})
    rows = tables.difference_table(result).rows
    assert [row[1] for row in rows] == ["better: sure", "worse: open", "tied"]
    assert [row[4] for row in rows] == ["3 / 0 / 0", "1 / 0 / 2", "0 / 3 / 0"]
    assert {row[5] for row in rows} == {"a failed on 1"}


def test_the_best_method_is_not_the_oracle_or_one_that_skipped_the_hard_scene():
    result = comparison_of(
        {"shy": [10, 10, "not applicable"], "good": [12, 12.1, -20], "oracle": [30, 30, 30]}
    )
    best, lead, aside = verdict(result)
    assert "good, with +1.4 dB over 3" in best and lead == "Its lead is sure against shy."
    assert "oracle" in aside and best in repr(result)
    assert tables.skipped_table(result).rows == [["shy", "A reason.", "1"]]


def test_names_stay_text_in_latex_and_in_a_notebook():
    result = comparison_of({r"[a]_\input{x}%--<b>": [-1.5], "b": [2]})
    assert r"{[}a{]}\_\textbackslash{}input\{x\}\%-{}-\textless{}b\textgreater{} & $-$1.5 \\" in (
        as_latex(result)
    )
    assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_pandas_takes_the_table():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(comparison_of({"a": [1, 3, "failed"], "b": [5, 5, 5]}).table())
    assert frame.groupby("method")[HEADLINE.key].mean().to_dict() == {"a": 2, "b": 5}


def test_the_excerpt_holds_a_talker_who_speaks_late_and_briefly():
    speaking = np.zeros((2, 600), bool)
    speaking[0, :420], speaking[1, 500:505] = True, True
    assert 401 <= fullest_window(speaking, 100) < 420
    assert fullest_window(speaking[:, :30], 100) == 0


@pytest.mark.slow
def test_a_figure_keeps_long_and_chinese_names_as_text():
    result = comparison_of({"分离方法": [1, 2], "$x" * 30: [0, 3]})
    for paired in (False, True):
        plot = result.plot(paired=paired)
        assert "分离方法" in "".join(ElementTree.fromstring(plot.svg()).itertext())
        assert plot.axes[0].get_position().width > 0.6
    with pytest.raises(InputError, match="not measured"):
        result.plot("stoi")


@pytest.mark.slow
def test_listen_says_why_a_method_is_missing_and_an_edited_figure_stays(make_scene):
    make_scene("a")
    options = {"methods": {"plain": "mixture", "broken": lambda x: 1 / 0}, "metrics": []}
    compare_methods("scenes", "out", **options)
    listen = Path("out/report.html").read_text().split("<h2>Listen")[1].split("<h2")[0]
    assert "Talker 2" in listen and "division by zero" in listen
    Path("out/gains.svg").write_text("mine")
    with pytest.raises(InputError, match=r"gains\.svg is in the way"):
        compare_methods("scenes", "out", **options)
