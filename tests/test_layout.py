import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import casa

ROOT = Path(__file__).parents[1]
LEAVES = ("codebook", "hrtf", "vmp_backend")


def parsed(*folders):
    for folder in folders:
        for path in sorted((ROOT / folder).rglob("*.py")):
            yield path.relative_to(ROOT), ast.parse(path.read_bytes())


def imported_names(tree):
    """Each import's dotted name, as a tuple, wherever in the file it stands."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from ((*node.module.split("."), alias.name) for alias in node.names)


@pytest.mark.parametrize("leaf", LEAVES)
def test_a_leaf_imports_neither_casa_nor_another_leaf(leaf):
    imported = {name[0] for _, tree in parsed(leaf) for name in imported_names(tree)}
    assert imported & {"casa", *LEAVES} <= {leaf}


@pytest.mark.parametrize("package", ["casa", "casa/tracker"])
def test_the_parts_of_a_package_import_each_other_in_no_cycle(package):
    prefix, needs = Path(package).parts, defaultdict(set)
    depth = len(prefix)
    for path, tree in parsed(package):
        part = path.with_suffix("").parts[depth]
        inside = {name[depth] for name in imported_names(tree) if name[:-1][:depth] == prefix}
        needs[part] |= inside - {part}
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        pytest.fail(" is imported by ".join(error.args[1]))


def test_of_diarisation_the_other_stages_know_only_trajectories():
    for path, tree in parsed("casa/tracker"):
        if {"evidence", "spatial", "spectral"} & set(path.parts):
            used = {n[3] for n in imported_names(tree) if n[:3] == ("casa", "tracker", "talkers")}
            assert used <= {"trajectories"}, path


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for path, tree in parsed("casa", *LEAVES):
        for node in tree.body:
            if isinstance(node, ast.ClassDef):
                homes[node.name].append(path.as_posix())
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


@pytest.mark.parametrize("name", casa.__all__)
def test_every_public_name_exists(name):
    assert getattr(casa, name).__name__ == name


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "casa", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "rich", "pydantic"}
    assert "separate" in run.stdout
