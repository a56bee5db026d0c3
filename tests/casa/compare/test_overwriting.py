import json
from pathlib import Path

import pytest

from casa.compare.digests import files_digest

pytestmark = pytest.mark.usefixtures("no_page")


@pytest.fixture
def compare(make_scene, run_casa):
    make_scene("a")
    command = ("compare", "scenes", "-o", "out", "--method=oracle", "--metric=si-sdr", "--fresh")
    return lambda *options: run_casa(*command, *options)


@pytest.mark.parametrize("earlier_run", [False, True])
@pytest.mark.parametrize(
    "name",
    [
        "scores.csv",
        "summary.md",
        "report.html",
        "tables.tex",
        "comparison.json",
        "runs/oracle/a/voice_2.wav",
        "runs/oracle/a/run.json",
    ],
)
def test_a_user_s_file_takes_force(compare, name, earlier_run):
    Path("out/runs/oracle/a").mkdir(parents=True)
    assert not earlier_run or compare().status == 0
    Path("out", name).write_text("mine")
    assert "--force" in compare().error
    assert Path("out", name).read_text() == "mine"
    assert compare("--force").status == 0 and Path("out", name).read_bytes() != b"mine"
    assert compare().status == 0


def test_what_a_user_added_stays_and_is_not_scored(compare, rows):
    compare()
    before, added = (
        rows()["a", "oracle"],
        [Path("out/notes"), Path("out/runs/oracle/a/voice_3.wav")],
    )
    for path in added:
        path.write_text("mine")
    assert compare().status == 0
    assert rows()["a", "oracle"]["si_sdr_db"] == before["si_sdr_db"]
    assert [path.read_text() for path in added] == ["mine"] * 2


@pytest.mark.parametrize("own_column", [False, True])
def test_a_folder_of_the_first_release_is_known_without_an_inventory(compare, own_column):
    compare()
    run = Path("out/runs/oracle/a")
    stems_digest = files_digest([*sorted(run.glob("*.wav")), run / "tracks.csv"])
    (run / "run.json").write_text(json.dumps({"run_digest": "0", "stems_digest": stems_digest}))
    Path("out/comparison.json").unlink(), Path("out/tables.tex").unlink()
    if own_column:
        scores = Path("out/scores.csv")
        scores.write_text(scores.read_text().replace("told,", "told,mine,"))
    assert (compare().status != 0) == own_column
