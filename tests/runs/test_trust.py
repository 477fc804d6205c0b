"""Whatever a stored file holds, it gives no traceback, imports nothing, and loses no result."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
import torch
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st
from released.store import NARROW, SHORT

import sc2agents
from sc2agents import UsageError
from sc2agents.compare import compare
from sc2agents.machine.jobs import OnThisMachine
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2agents.sweep import sweep

STORED = Path(__file__).parents[1] / "fixtures" / "format_1"
RUN, PLANTED = "CartPole-v1-a2c-seed0", "planted:CartPole-v1"
RESUMED = {"steps": 210, "eval_episodes": 1, "progress": False}
GONE = object()
JUNK = [GONE, None, -1, 10**30, float("nan"), "", PLANTED, "\0", [], [["x"]], {}, {"a": 1}, True]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module", autouse=True)
def planted(tmp_path_factory):
    """A module that could be imported, and a launcher that starts no process."""
    folder = tmp_path_factory.mktemp("modules")
    (folder / "planted.py").touch()

    def launch(self, jobs):
        yield from ((job, job.run()) for job in jobs)

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(OnThisMachine, "launch", launch)
        yield
    assert "planted" not in sys.modules


def rewrite(path, change):
    """Passes the values in a stored file through `change`."""
    if path.suffix == ".pt":
        torch.save(change(torch.load(path)), path)
    elif path.suffix == ".yaml":
        path.write_text(yaml.safe_dump(change(yaml.safe_load(path.read_text()))))
    elif path.suffix == ".json":
        path.write_text(json.dumps(change(json.loads(path.read_text()))))
    else:
        rows = change([json.loads(line) for line in path.read_text().splitlines()])
        rows = rows if isinstance(rows, list) else [rows]
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def with_junk(value, route, junk):
    """`route` picks an entry at each level, by its place or its key."""
    if not route or not isinstance(value, dict | list) or not value:
        return junk
    keys = list(value) if isinstance(value, dict) else range(len(value))
    key = route[0] if route[0] in keys or isinstance(route[0], str) else keys[route[0] % len(keys)]
    value[key] = with_junk(value[key], route[1:], junk)
    if value[key] is GONE:
        del value[key]
    return value


def use_in_every_way(folder):
    """Each either works or refuses in words. Only a resumed run may write."""
    run = folder / RUN
    uses = [
        lambda: sc2agents.evaluate(run, 1),
        lambda: compare(folder),
        lambda: sc2agents.train(resume=run, **RESUMED),
    ]
    for use in uses:
        before = contents(folder)
        try:
            use()
        except UsageError:
            assert contents(folder) == before
        assert use is uses[-1] or contents(folder) == before
    others = {path: data for path, data in contents(folder).items() if path.parent != folder}
    try:
        sweep("CartPole-v1", "ppo", 1, out=folder, **SHORT | NARROW)
    except UsageError as error:
        assert "sweep" in str(error)
    assert others.items() <= contents(folder).items()
    assert "planted" not in sys.modules


def small_sweep(parent):
    return shutil.copytree(
        STORED / "sweep", Path(parent, "s"), ignore=shutil.ignore_patterns("*seed1")
    )


CHECKPOINT = f"{RUN}/checkpoints/step_{200:013}.pt"
FILES = st.sampled_from(
    [
        CHECKPOINT,
        "sweep.json",
        *(f"{RUN}/{n}" for n in ("config.yaml", "run.json", "metrics.jsonl")),
    ]
)


@settings(max_examples=15)
@given(FILES, st.floats(0, 1), st.sampled_from([0, 1, 10**9]), st.binary(max_size=2))
def test_damaged_bytes(name, share, lost, inserted):
    with tempfile.TemporaryDirectory() as parent:
        path = small_sweep(parent) / name
        data = path.read_bytes()
        at = int(share * len(data))
        path.write_bytes(data[:at] + inserted + data[at + lost :])
        use_in_every_way(Path(parent, "s"))


@given(FILES, st.lists(st.integers(0, 99), min_size=1, max_size=5), st.sampled_from(JUNK))
@example(CHECKPOINT, ["config", "env"], PLANTED)
@example(CHECKPOINT, ["counters", "steps"], 10**30)
@example(CHECKPOINT, ["interface", "heads", 0, "size"], -1)
@example(CHECKPOINT, ["learner"], {})
@example(CHECKPOINT, ["learner", "optimiser", 0, "exp_avg"], torch.ones(1))
def test_wrong_values(name, route, junk):
    with tempfile.TemporaryDirectory() as parent:
        rewrite(small_sweep(parent) / name, lambda values: with_junk(values, route, junk))
        use_in_every_way(Path(parent, "s"))


@pytest.mark.parametrize("env", [PLANTED, "planted:Mine-v0"])
def test_no_command_imports_what_a_file_names(tmp_path, cli, env):
    run, named = shutil.copytree(STORED / "mlp", tmp_path / "run"), {"env": env}
    rewrite(run / "config.yaml", lambda options: options | named | {"modules": ["planted"]})
    checkpoint = RunFolder(run).checkpoints()[0]
    rewrite(checkpoint, lambda saved: saved | {"config": saved["config"] | named})
    unsaved = tmp_path / "unsaved"
    unsaved.mkdir()
    shutil.copy(run / "config.yaml", unsaved)
    short = ["--steps=16", "--set=eval_episodes=0"]
    for number, command in enumerate(
        [
            ["eval", run, "--episodes=1"],
            ["record", run, "--out=OUT"],
            ["train", f"--resume={run}", *short],
            ["train", f"--resume={unsaved}", *short],
            ["train", f"--init={run}", "--out=OUT", *short],
            ["train", f"--config={run}/config.yaml", "--out=OUT", *short],
        ]
    ):
        status, said = cli(*(str(word).replace("OUT", f"{tmp_path}/{number}") for word in command))
        assert "planted" not in sys.modules
        assert status == 0 if env == PLANTED else "--import=planted" in said, command


@pytest.mark.parametrize("status", ["finished", "interrupted", "running", None])
def test_a_run_whose_checkpoints_are_gone_is_left_untouched(tmp_path, status):
    run = shutil.copytree(STORED / "mlp", tmp_path / "run")
    shutil.rmtree(run / "checkpoints")
    rewrite(run / "run.json", lambda facts: facts | {"status": status, "steps": 0})
    before = sorted(run.iterdir()), contents(run)
    with pytest.raises(UsageError, match="are gone"):
        sc2agents.train(resume=run, **RESUMED)
    assert (sorted(run.iterdir()), contents(run)) == before


def test_nor_is_an_offline_run_or_one_without_its_last_checkpoint_overwritten(tmp_path):
    run = shutil.copytree(STORED / "offline_bc", tmp_path / "run")
    (last,) = RunFolder(run).checkpoints()
    earlier = last.rename(last.with_stem(f"step_{10:013}"))
    with pytest.raises(UsageError, match=r"last checkpoint .* is gone.*--init"):
        sc2agents.train_offline(STORED / "log.csv", resume=run)
    earlier.unlink()
    with pytest.raises(UsageError, match="are gone"):
        sc2agents.train_offline(STORED / "log.csv", resume=run)


def test_a_run_killed_before_its_first_checkpoint_resumes(tmp_path):
    shutil.copy(STORED / "mlp" / "config.yaml", tmp_path)
    RunFolder(tmp_path).write_status("running", steps=0)
    (tmp_path / "metrics.jsonl").touch()
    sc2agents.train(resume=tmp_path, **RESUMED)
    assert read_metrics(tmp_path)[-1]["steps"] >= 210
