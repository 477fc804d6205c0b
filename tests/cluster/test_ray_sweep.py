import dataclasses
import json

import pytest

import sc2agents
from sc2agents.errors import Interrupted
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.metrics import read_metrics
from sc2agents.sweep import sweep
from sc2gym.errors import UsageError

pytest.importorskip("ray")

from sc2agents.cluster import jobs


def test_a_sweep_gathers_its_runs_through_a_lost_node_and_an_interruption(
    cluster, tmp_path, monkeypatch, caplog
):
    start = sc2agents.train("CartPole-v1", steps=1, out=tmp_path / "start", eval_episodes=0)
    out, saved = tmp_path / "sweep", {}
    options = {"out": out, "ray": cluster.address, "init": start.name, "eval_episodes": 1}
    options |= {"steps": "1B", "checkpoint_seconds": 0.2}

    def write_folder(folder, files, write_folder=jobs.write_folder):
        write_folder(folder, files)
        checkpoint = RunFolder(folder).latest()
        saved[folder] = checkpoint.counters.steps if checkpoint else 0
        if cluster.second and len(saved) == 2 and all(saved.values()):
            cluster.remove_second()
        elif "1 lost so far" in caplog.text and not interruptions:
            interruptions.append(dict(saved))
            raise KeyboardInterrupt

    interruptions = []
    monkeypatch.setattr(jobs, "write_folder", write_folder)
    with pytest.raises(Interrupted, match="Run the same command"):
        sweep("CartPole-v1", "a2c", 2, **options)
    monkeypatch.undo()
    statuses = sorted(RunFolder(folder).read_status()["status"] for folder in saved)
    assert statuses == ["interrupted", "running"]  # one could save, and the other had no node

    # Shorten the sweep, which no user can, so that it ends soon after it resumes.
    steps = max(saved.values()) + 500
    manifest = json.loads((out / "sweep.json").read_text()) | {"steps": {"CartPole-v1": steps}}
    (out / "sweep.json").write_text(json.dumps(manifest))
    for folder in saved:
        checkpoint = RunFolder(folder).latest()
        config = checkpoint.config.changed(steps=steps)
        RunFolder(folder).save(dataclasses.replace(checkpoint, config=config))
    assert sweep("CartPole-v1", "a2c", 2, **options | {"steps": steps}) == dict.fromkeys(saved)

    for folder, before in saved.items():
        rows, status = read_metrics(folder), RunFolder(folder).read_status()
        counts = [row["steps"] for row in rows]
        assert before in counts and counts == sorted(set(counts))
        assert sc2agents.load(folder).train_steps == status["steps"] == counts[-1] >= steps
        assert status["status"] == "finished" and status["evaluation"]["agent"] == folder.name
        assert len(RunFolder(folder).checkpoints()) <= 3


def test_a_sweep_that_the_cluster_can_never_run(cluster, tmp_path):
    from sc2agents.cluster.connection import connected

    with connected(cluster.address):
        for message, options in {
            "largest Ray node has 1": {"actors": 2},
            "has both CPUs and a GPU": {"device": "cuda"},
            "Ray chooses each run's GPU": {"device": "cuda:1"},
            "does not exist": {"init": tmp_path / "nothing"},
            "Ray node .*StarCraft II was not found": {"backend": "sc2"},
        }.items():
            with pytest.raises(UsageError, match=message):
                sweep("MoveToBeacon", "a2c", out=tmp_path / "sweep", ray="auto", **options)
    assert not (tmp_path / "sweep").exists()


def test_a_copy_gets_its_status_last_and_loses_only_old_checkpoints(tmp_path):
    names = ["metrics.jsonl", "checkpoints/step_2.pt", "checkpoints/step_3.pt", "run.json"]
    files = {name: name.encode() for name in names}
    jobs.write_folder(tmp_path / "node", files | {".lock": b""})
    jobs.write_folder(tmp_path / "driver", {"checkpoints/step_1.pt": b"", "notes.txt": b"mine"})

    copy = jobs.read_folder(tmp_path / "node")
    assert list(copy) == names
    jobs.write_folder(tmp_path / "driver", copy)
    jobs.write_folder(tmp_path / "driver", {})
    assert jobs.read_folder(tmp_path / "driver") == files | {"notes.txt": b"mine"}
