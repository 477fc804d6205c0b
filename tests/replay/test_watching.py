"""Rendering, the live window, and clips in TensorBoard."""

import io
import sys

import gymnasium as gym
import imageio_ffmpeg
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from PIL import Image, ImageColor
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import sc2agents
from sc2agents.replay import clips
from sc2gym import sprites, window
from sc2gym.spec import Owner


def has_colour(picture, colour):
    return (picture == ImageColor.getrgb(colour)).all(-1).any()


def test_teams_health_and_fog_are_drawn_in_their_places():
    env = gym.make("SC2DefeatRoaches-v0", render_mode="rgb_array")
    env.reset(seed=0, options={"units": [("Marine", 25.5, 33.5), ("Roach", 29.5, 33.5)]})
    for _ in range(2):
        env.step(env.unwrapped.action("no_op"))
    picture = env.render()  # 16 pixels to a world unit, from (21, 37)
    marine, roach = picture[40:72, 56:88], picture[40:72, 120:152]
    ours, theirs = (sprites.TEAMS[owner][sprites.MAIN] for owner in (Owner.SELF, Owner.ENEMY))
    assert has_colour(marine, ours) and not has_colour(marine, theirs)
    assert has_colour(roach, theirs) and has_colour(roach[:8], sprites.GOOD)
    assert has_colour(picture[200:210], sprites.GROUND[2])
    assert not has_colour(picture[280:], sprites.GROUND[2])


def test_record_video(tmp_path):
    env = gym.make("SC2MoveToBeacon-v0", render_mode="rgb_array", step_mul=480)
    with gym.wrappers.RecordVideo(env, str(tmp_path / "videos")) as env:
        env.reset(seed=0)
        while not env.step(0)[3]:
            pass
    (path,) = (tmp_path / "videos").glob("*.mp4")
    header, *frames = imageio_ffmpeg.read_frames(str(path))
    assert header["size"] == (384, 384) and len(frames) >= 4


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_with_no_display_the_window_warns_and_the_game_goes_on(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    with (
        gym.make("SC2MoveToBeacon-v0", render_mode="human") as env,
        pytest.warns(UserWarning, match="needs a display"),
    ):
        check_env(env.unwrapped)


def test_the_window_shows_every_step_of_a_wait(monkeypatch):
    shown = []
    monkeypatch.setattr(
        window.Window, "show", lambda self, frame: shown.append(frame(96).tobytes())
    )
    env = gym.make("SC2Game-v0", waits=True, render_mode="human")
    env.reset(seed=0)
    env.step(env.unwrapped.action("select_army"))
    env.step(env.unwrapped.action("Move_screen", screen=(0, 0), wait=4))
    assert len(shown) == len(set(shown)) == 1 + 1 + 4


def test_the_window_shows_each_step_until_it_is_closed(monkeypatch):
    import pygame

    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(window.time, "sleep", lambda seconds: None)
    envs = gym.make_vec("SC2MoveToBeacon-v0", 2, render_mode="human")
    envs.reset(seed=0)
    envs.step(np.array([0, 0]))
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    np.testing.assert_array_equal(shown, envs.unwrapped.picture(0, window.SIZE))
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    for _ in range(2):
        envs.step(np.array([0, 0]))
        assert not pygame.display.get_init()


def test_clips_reach_tensorboard_and_leave_the_run_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(clips, "_FRAMES", 3)
    weights, images = [], []
    for share in (0, 1e9):
        monkeypatch.setattr(clips, "_SHARE_OF_TIME", share)
        out = tmp_path / str(share)
        options = {"steps": 160, "games": 2, "eval_episodes": 0, "progress": False}
        agent = sc2agents.train(out=out, callbacks=[clips.Clips()], **options)
        weights.append(agent.network.state_dict())
        images.append(EventAccumulator(str(out / "clips")).Reload().Images("clip") if share else [])
        assert (out / "clips").exists() == bool(share)
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert [len(found) for found in images] == [0, 3]
    assert Image.open(io.BytesIO(images[1][-1].encoded_image_string)).n_frames == 3
