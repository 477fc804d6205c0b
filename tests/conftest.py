import os
import sys
from pathlib import Path

import hypothesis
import pytest

# Tests run side by side, and threads that spin while they wait would starve one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data beside the checkout. It is never committed."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference data is not beside the checkout")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process, and gives (exit status, all that it printed)."""
    from sc2agents.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, "".join(capsys.readouterr())

    return run


def pytest_configure(config):
    # xdist would start the groups of fewest tests last, and those hold the slowest.
    config.option.loadscopereorder = False


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep each file on one worker, and all that share the Ray cluster, so fixtures start once."""
    for item in items:
        group = "cluster" if item.path.parent.name == "cluster" else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture
def forget_own_code(monkeypatch):
    """Gives a function that undoes a test's registrations and imports, and calls it at the end."""
    from sc2agents.registry import REGISTRIES
    from sc2gym.sim import maps

    tables = [maps._MAPS, *REGISTRIES.values(), *(each.sources for each in REGISTRIES.values())]
    before = [dict(table) for table in tables]
    monkeypatch.setattr(sys, "path", list(sys.path))

    def forget(*modules):
        for table, entries in zip(tables, before, strict=True):
            table.clear()
            table.update(entries)
        for name in (*modules, "algorithm", "map", "network", "reward"):  # and the examples
            sys.modules.pop(name, None)

    yield forget
    forget()
