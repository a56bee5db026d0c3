import ast
import subprocess
import sys
from pathlib import Path

import pytest

import casa

ROOT = Path(__file__).parents[1]
LEAVES = ("codebook", "hrtf", "vmp_backend")


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


@pytest.mark.parametrize("leaf", LEAVES)
def test_a_leaf_imports_neither_casa_nor_another_leaf(leaf):
    imported = {name for path in (ROOT / leaf).rglob("*.py") for name in imported_packages(path)}
    assert imported & {"casa", *LEAVES} <= {leaf}


@pytest.mark.parametrize("name", casa.__all__)
def test_every_public_name_exists(name):
    assert getattr(casa, name).__name__ == name


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "casa", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in imported and not imported & {"numpy", "rich", "pydantic"}
    assert "separate" in run.stdout
