import dataclasses
import re
from unittest import mock

import fake_game
import pytest

import sc2agents
from sc2agents import cli
from sc2agents.agents import pretrained
from sc2agents.cli.checkup import doctor
from sc2agents.errors import RunFailed
from sc2gym import spec


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SC2PATH", str(tmp_path / "game"))
    return tmp_path / "game"


def test_without_the_game_it_says_what_goes_where(folder, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["doctor"])
    report = capsys.readouterr().out
    assert re.search(r"pysc2 +4\.0\.0", report) and re.search("device +(cpu|cuda)", report)
    assert str(folder / "Versions") in report and "s2client-proto" in report
    for name in spec.MINIGAMES:
        assert f"missing: expected {folder}/Maps/mini_games/{name}.SC2Map" in report
    assert "get-the-maps" in report


def test_a_game_that_will_not_start_is_a_failure(folder, capsys):
    program = fake_game.install(folder, "echo no licence; exit 1", maps=["DefeatRoaches"])
    assert doctor() == 1
    report = capsys.readouterr().out
    assert str(program) in report and "75689" in report and "no licence" in report
    assert report.count("missing: expected") == 6


def test_with_a_game_it_compares_scores_and_names_the_stand_in(serve_standin, capsys):
    assert doctor(episodes=2, env="MoveToBeacon") == 0
    report = capsys.readouterr().out
    rows = re.findall(r"\| MoveToBeacon +\| (\S+) +\| ([\d.]+)[^|]*\| ([\d.]+)[^|]*\|", report)
    assert [agent for agent, _, _ in rows] == ["random", "scripted", *pretrained.NAMES]
    assert all(on_sim == on_standin for _, on_sim, on_standin in rows) and float(rows[-1][1]) > 20
    assert "not StarCraft II" in report and re.search(r"\| sim, rules \d+ +\| standin 4.10", report)


def test_it_marks_scores_that_differ_and_goes_on_after_a_failure(
    serve_standin, capsys, monkeypatch
):
    played = sc2agents.evaluate("random", 2)

    def evaluate(agent, episodes, env, backend):
        if (env, backend) == ("MoveToBeacon", "sc2"):
            raise RunFailed("It broke down.")
        lead = 100 if (env, backend) == ("DefeatRoaches", "sc2") else backend == "sc2"
        return dataclasses.replace(played, scores=[lead, lead + 1.0])

    monkeypatch.setattr("sc2agents.cli.checkup.evaluate", evaluate)
    assert doctor(episodes=2) == 1
    report = capsys.readouterr().out
    assert set(re.findall(r"\| (\w+) .* \* +\|", report)) == {"DefeatRoaches"}
    assert "| BuildMarines" in report and "scripted on MoveToBeacon: It broke down." in report


def test_it_warns_of_a_build_that_the_simulator_does_not_follow(folder, capsys):
    fake_game.install(folder, maps=[])
    assert doctor() == 0 and "warning" not in capsys.readouterr().out
    (folder / "Versions/Base75689").rename(folder / "Versions/Base93333")
    assert doctor() == 0
    assert re.search("warning .* build 93333, but the simulator follows", capsys.readouterr().out)


def test_a_gpu_that_torch_counts_but_cannot_drive_is_a_failure(folder, capsys, monkeypatch):
    no_kernel = RuntimeError("CUDA error: no kernel image is available\nand pages of advice")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.ones", mock.Mock(side_effect=no_kernel))
    assert doctor() == 1
    report = capsys.readouterr().out
    assert re.search("device +cpu, since .* no kernel image is available\n  cores", report)
