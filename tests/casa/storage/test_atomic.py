import os
from pathlib import Path

import pytest

from casa import InputError
from casa.storage.atomic import output_file, output_folder
from casa.storage.overwriting import inventory, unchanged


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_failed_file_leaves_the_earlier_one(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), output_file(tmp_path / "a") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert content(tmp_path) == {"a": "old"}


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_recognised_under_another_name(tmp_path, link):
    (tmp_path / "a").write_text("input")
    link(tmp_path / "a", tmp_path / "b")
    with (
        pytest.raises(InputError, match="overwrite"),
        output_file(tmp_path / "b", [tmp_path / "a"]),
    ):
        pass


def test_a_users_file_is_never_replaced(tmp_path):
    (tmp_path / "a").write_text("mine")
    with pytest.raises(InputError, match="in the way"), output_folder(tmp_path) as partial:
        (partial / "a").write_text("new")
    assert content(tmp_path) == {"a": "mine"}


def test_the_working_folder_stays_where_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with output_folder(".") as partial:
        (partial / "a").write_text("new")
    assert content(Path()) == {"a": "new"}


@pytest.mark.parametrize(("own", "n_moves"), [({}, 2), ({"notes": "mine"}, 4)])
def test_an_interruption_at_any_rename_restores_the_folder(tmp_path, monkeypatch, own, n_moves):
    folder, before, rename = tmp_path / "out", {"a1": "old", "a2": "old", **own}, Path.rename
    folder.mkdir()
    for name, text in before.items():
        (folder / name).write_text(text)
    for failing in range(n_moves):
        countdown = iter(range(failing, -99, -1))

        def interrupted(source, target, countdown=countdown):
            rename(source, target)
            if next(countdown) == 0:
                raise KeyboardInterrupt

        monkeypatch.setattr(Path, "rename", interrupted)
        with pytest.raises(KeyboardInterrupt), output_folder(folder, replaces=["a?"]) as partial:
            (partial / "a1").write_text("new")
            (partial / "a3").write_text("new")
        assert content(folder) == before and list(tmp_path.iterdir()) == [folder]


def test_an_inventory_lists_only_what_is_as_it_was(tmp_path):
    for name in ("same [1]", "edited", "deleted", "kept/a", "grown/a"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("old")
    stored = inventory(tmp_path)
    (tmp_path / "deleted").unlink()
    for name in ("edited", "same 1", "grown/b"):
        (tmp_path / name).write_text("new")
    with output_folder(tmp_path, replaces=unchanged(tmp_path, stored)):
        pass
    assert sorted(os.listdir(tmp_path)) == ["edited", "grown", "same 1"]


def test_force_replaces_what_is_in_the_way_but_no_input(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="overwrite the input"):
        output_folder(tmp_path, [tmp_path / "a"], writes=["a"], force=True).__enter__()
    with output_folder(tmp_path, force=True) as partial:
        (partial / "a").write_text("new")
    assert content(tmp_path) == {"a": "new", "b": "mine"}


def test_a_file_that_appears_during_the_work_stays(tmp_path):
    with (
        pytest.raises(InputError, match="in the way"),
        output_file(tmp_path / "a", ours=lambda path: False),
    ):
        (tmp_path / "a").write_text("mine")
    assert content(tmp_path) == {"a": "mine"}
