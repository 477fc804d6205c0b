"""`play`, with events put into pygame's queue, and with a real pointer on a virtual display."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import sc2agents
from sc2agents import Episode
from sc2agents.replay import console
from sc2agents.replay.calls import describe
from sc2gym import spec
from sc2gym.spec import UnitColumn


def calls_in(episode):
    calls = (describe(action, episode.meta) for action in episode["actions"])
    return [" ".join([call.name, *call.details]) for call in calls if call.name != "no_op"]


@pytest.fixture
def play(cli, monkeypatch, tmp_path):
    """Plays a map, with one list of events for each step, and then closes the window."""
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")

    def session(env, script):
        steps, run = iter(script), console.Console.run

        def run_with_events(self, scene, *seen):
            events = next(steps, [(pygame.QUIT, {})])
            for kind, fields in events(scene) if callable(events) else events:
                pygame.event.post(pygame.event.Event(kind, fields))
            run(self, scene, *seen)

        with monkeypatch.context() as patch:
            patch.setattr(console.Console, "run", run_with_events)
            return cli("play", f"--env={env}", f"--out={tmp_path}", "--speed=1000")

    return session


def key(name, held=0):
    import pygame

    return [(pygame.KEYDOWN, {"key": getattr(pygame, f"K_{name}"), "mod": held})]


def click(position, button=1, to=None):
    import pygame

    ends = (pygame.MOUSEBUTTONDOWN, position), (pygame.MOUSEBUTTONUP, to or position)
    return [(kind, {"pos": place, "button": button}) for kind, place in ends]


def on(scene, name):
    unit = scene.units[scene.units[:, UnitColumn.TYPE] == spec.UNIT_TYPES[name]][0]
    return tuple((unit[[UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]] * console.GAME_SIZE).astype(int))


def test_a_person_scores_and_offline_learns_from_it(play, tmp_path):
    walk = [lambda scene: click(on(scene, "Marine")) + click(on(scene, "Beacon"), 3), *[[]] * 20]
    for seed in range(2):  # the second sitting overwrites nothing
        status, output = play("MoveToBeacon", walk)
        episode = Episode(tmp_path / f"episode_{seed:06}.npz")
        assert status == 0 and "Score 1 on MoveToBeacon (sim), stopped early" in output
        assert (episode.meta.agent, episode.score, episode.is_cut_short) == ("human", 1, True)
        assert [call.split()[0] for call in calls_in(episode)] == ["select_point", "Smart_screen"]
    agent = sc2agents.train_offline(tmp_path, "bc", out=tmp_path / "run", steps=2, eval_episodes=0)
    assert "Smart_screen" in agent.network.interface.functions


def test_keys_drags_and_the_minimap_become_an_agents_calls(play, tmp_path):
    import pygame

    left, top, side = console.MINIMAP
    script = [
        key("a") + click((0, 671)),  # it waits for the opening selection
        click((0, 0), to=(671, 671)),
        key("3", pygame.KMOD_CTRL),
        key("m") + key("ESCAPE") + key("t"),  # called off, and not on offer
        key("LSHIFT", pygame.KMOD_SHIFT) + click((left + side // 2, top + side // 2), 3),
        key("h") + key("F2"),
        key("RIGHT"),
        *[[]] * 3,
    ]
    play("FindAndDefeatZerglings", script)
    assert calls_in(Episode(tmp_path / "episode_000000.npz")) == [
        "Attack_screen screen (0, 63)",
        "select_rect screen (0, 0) to (63, 63)",
        "select_control_group set group 3",
        "Smart_minimap queued minimap (32, 32)",
        "HoldPosition_quick",
        "select_army",
        "move_camera minimap (38, 39)",
    ]


def test_a_right_click_mines_on_build_marines(play, tmp_path):
    play("BuildMarines", [lambda s: click(on(s, "SCV")) + click(on(s, "MineralField"), 3), [], []])
    episode = Episode(tmp_path / "episode_000000.npz")
    assert len(calls_in(episode)) == 2 and not any(episode["rejections"])


def test_nothing_is_saved_of_no_play_and_mistakes_are_named(play, cli, tmp_path, monkeypatch):
    assert play("MoveToBeacon", [])[0] == 0 and not list(tmp_path.iterdir())
    assert "play takes a map" in cli("play", "--env=CartPole-v1")[1]
    assert "speed must be" in cli("play", "--speed=0")[1]
    monkeypatch.setenv("SDL_VIDEODRIVER", "none-such")
    status, output = cli("play")
    assert status == 2 and "needs a display" in output


@pytest.mark.skipif(
    not all(map(shutil.which, ("Xvfb", "xdotool"))), reason="needs Xvfb and xdotool"
)
def test_a_real_pointer_plays_a_whole_episode_on_a_virtual_display(tmp_path):
    server = [
        "Xvfb",
        "-displayfd",
        "1",
        "-noreset",
        "-nolisten",
        "tcp",
        "-screen",
        "0",
        "960x672x24",
    ]
    game = [sys.executable, "-m", "sc2agents", "play", "--env=DefeatRoaches", "--episodes=1"]
    game += [f"--out={tmp_path}", "--speed=1000", "--set=step_mul=48"]
    with subprocess.Popen(server, stdout=subprocess.PIPE, text=True) as display:
        env = os.environ | {"DISPLAY": f":{display.stdout.readline().strip()}"}
        player = subprocess.Popen(game, env=env | {"SDL_VIDEODRIVER": "x11"})
        try:
            for _ in range(600):  # the game waits, paused, until a click reaches it
                subprocess.run(
                    ["xdotool", "mousemove", "340", "250", "click", "3"], env=env, check=True
                )
                try:
                    player.wait(0.5)
                    break
                except subprocess.TimeoutExpired:
                    continue
        finally:
            player.kill()
            display.terminate()
    episode = Episode(tmp_path / "episode_000000.npz")
    assert player.wait() == 0 and not episode.is_cut_short
    assert calls_in(episode)[0] == "Smart_screen screen (32, 23)"
    assert np.any(episode["scene/units"][:, UnitColumn.ORDER_COUNT])
