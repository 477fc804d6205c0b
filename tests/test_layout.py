"""The package's shape: imports run one way, and the wheel leaves nothing out."""

import ast
import configparser
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
# A module or package imports only from its own folder and from the rows before its own.
ROWS = {
    "sc2gym": [
        "errors version pysc2_compat compiling",
        "spec",
        "batch",
        "spaces sprites window sim game",
        "adapters drawing",
        "standin scripted games",
        "envs",
        "objects",
    ],
    "sc2agents": [
        "errors group",
        "options registry files distributions returns losses pages",
        "muon envs",
        "rollout optimiser",
        "networks datasets",
        "health",
        "learner action_values",
        "algorithms machine",
        "runners",
        "methods cluster",
        "runs",
        "agents",
        "evaluation",
        "replay training",
        "offline sweep",
        "compare",
        "cli",
        "__main__ train_a2c train_a3c train_dqn",
    ],
}
RANKS = {
    f"{package}.{name}": (order, row)
    for order, (package, rows) in enumerate(ROWS.items())
    for row, names in enumerate(rows)
    for name in names.split()
}
SOURCES = [path for package in ROWS for path in sorted((ROOT / package).rglob("*.py"))]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    """The upgrades of stored formats need only `files`, so any reader may call them."""
    wrong = []
    for path in SOURCES:
        own = ".".join(path.relative_to(ROOT).with_suffix("").parts[:2])
        if not own.endswith("__init__"):
            parts = {
                ".".join(name.split(".")[:2])
                for name in imports_of(path)
                if "migrations" not in name
            } & set(RANKS)
            wrong += [(own, other) for other in parts - {own} if RANKS[other] >= RANKS[own]]
    assert not wrong


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("numba", ("sc2gym/compiling.py", "sc2gym/sim/compiler.py")),
        ("torch", ("sc2agents/",)),
        ("pysc2", ("sc2gym/game/", "sc2gym/standin/", "sc2gym/pysc2_", "sc2agents/agents/pysc2_")),
    ],
)
def test_each_heavy_library_has_its_place(library, homes):
    users = [
        path.relative_to(ROOT).as_posix()
        for path in SOURCES
        if any(name.split(".")[0] == library for name in imports_of(path))
    ]
    assert users
    assert [user for user in users if not user.startswith(homes)] == []


def test_setup_lists_every_package():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert set(setup["options"]["packages"].split()) == found | {"sc2agents.configs"}


def test_the_top_of_the_package_stays_a_syllabus():
    assert len(list((ROOT / "sc2agents").glob("*.py"))) <= 22
