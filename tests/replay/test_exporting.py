import contextlib
import dataclasses
import html
import io
import json
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import gymnasium as gym
import hypothesis
import imageio_ffmpeg
import numpy as np
import pytest
from hypothesis import strategies
from PIL import Image, ImageSequence

import sc2agents
from sc2agents import Episode, UsageError
from sc2agents.datasets import episodes
from sc2agents.offline.sources import open_source
from sc2agents.replay import video
from sc2agents.replay.calls import describe
from sc2agents.replay.footage import footage_of
from sc2gym.objects import Objects

# sc2agents record RUN --out=..., of a barely trained DefeatRoaches agent with step_mul=240
FORMAT_1 = Path(__file__).with_name("episode_format_1.npz")
# The same by the one recipe, which reads objects and waits, with step_mul=24 and 16 pixels
FORMAT_2 = Path(__file__).with_name("episode_format_2.npz")


def test_a_stored_episode_still_plays(tmp_path):
    episode = Episode(FORMAT_1)
    assert (episode.meta.env, episode.meta.settings["step_mul"]) == ("DefeatRoaches", 240)
    assert len(next(episode.scenes()).units) == 9 + 4
    sc2agents.export(FORMAT_1, tmp_path / "page.html")
    assert "DefeatRoaches" in (tmp_path / "page.html").read_text()


def test_the_objects_of_either_format_have_named_columns():
    (older,) = (Path(__file__).parents[1] / "fixtures/format_2/episodes/objects").glob("*.npz")
    first, second = (
        Episode(path).meta.observations["observations/objects"].columns
        for path in (older, FORMAT_2)
    )
    assert first == second and (first[0], first[-1], len(first)) == ("type", "unexplored", 30)


def test_a_gif_decodes_to_the_frames_drawn(random_episode, tmp_path):
    path, out = random_episode("DefeatRoaches"), tmp_path / "new folder" / "clip.GIF"
    sc2agents.export(path, out, size=128, fps=3, start=5, stop=16)
    drawn = video.frames(footage_of(Episode(path)), 128, 5, 16)
    milliseconds = 0
    with Image.open(out) as gif:
        for frame, picture in zip(ImageSequence.Iterator(gif), drawn, strict=True):
            errors = np.abs(np.array(frame.convert("RGB"), int) - picture)
            assert errors.mean() < 1 and errors.max() < 80
            milliseconds += frame.info["duration"]
    assert milliseconds == 4000


def test_a_video_goes_on_through_a_wait(waiting_episode, tmp_path):
    sc2agents.export(waiting_episode, tmp_path / "clip.gif", size=96, start=1, stop=2)
    with Image.open(tmp_path / "clip.gif") as gif:
        frames = [frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(gif)]
    assert len(set(frames)) == len(frames) == 16 + 1


def test_an_mp4_has_a_frame_for_every_observation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sc2agents.export(FORMAT_1, "-a: b.mp4", size=101)
    header, *frames = imageio_ffmpeg.read_frames(str(tmp_path / "-a: b.mp4"))
    assert header["size"] == (100, 100) and len(frames) == Episode(FORMAT_1).steps + 1
    first = np.frombuffer(frames[0], np.uint8).reshape(100, 100, 3).astype(int)
    assert np.abs(first - next(video.frames(footage_of(Episode(FORMAT_1)), 100, 0, 0))).mean() < 5


@pytest.mark.parametrize(
    ("form", "action", "details"),
    [
        ("pixel", 3 * 16 + 7, ["screen (7, 3)"]),
        ("point", [7, 3], ["screen (7, 3)"]),
        ("point", [2, 7, 3], ["the second Marine", "screen (7, 3)"]),
        ("function", [331, 7, 3, 9, 9, 9, 9, 1, *[0] * 9], ["queued", "screen (7, 3)"]),
        ("function", [2, 7, 3, *[0] * 7, 2, *[0] * 6], ["all of its type", "screen (7, 3)"]),
    ],
)
def test_every_form_of_action_clicks_x_then_y(form, action, details):
    meta = dataclasses.replace(Episode(FORMAT_1).meta, action_form=form)
    call = describe(np.array(action), meta)
    assert call[1:3] == (details, {"screen": [(7.5 / 16, 3.5 / 16)]})


def test_build_marines_with_the_noisiest_policy_is_a_small_page(altered, tmp_path):
    def game():
        layers = ["player_relative", "selected", "unit_type", "unit_density", "unit_hit_points"]
        env = gym.make("SC2Game-v0", map_name="BuildMarines", screen_layers=layers)
        return Objects(env, rows=128)

    (path,) = sc2agents.record("random", tmp_path, env=game)
    noise = np.random.default_rng(0).random((1800, 64 * 64)).astype(np.float16)
    heads = {"probs/screen": noise, "probs/minimap": noise[::-1]}
    sc2agents.export(altered(path, **heads), tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 15e6


@pytest.mark.parametrize("suffix", ["html", "gif"])
def test_memory_does_not_grow_with_length(random_episode, altered, tmp_path, suffix):
    def peak_bytes(steps):
        arrays = dict(np.load(random_episode("MoveToBeacon")))
        kept = {k: v[: len(v) - 240 + steps] for k, v in arrays.items() if v.ndim}
        kept |= {k: arrays[k][: 2 * steps + 2] for k in ("scene/units", "scene/tags")}
        path = altered(random_episode("MoveToBeacon"), **kept)
        tracemalloc.start()
        sc2agents.export(path, tmp_path / f"out.{suffix}", size=64)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(1)  # fills the caches
    # Keeping the extra steps would take 2 MB as pictures, and 8 MB as layers.
    assert peak_bytes(240) < peak_bytes(60) + 500_000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kind": None}, "not an sc2agents episode"),
        ({"format": np.array(99)}, "Upgrade sc2agents"),
        ({"actions": None}, "it has no actions"),
        ({"scene/tags": None}, "it has no scene/tags"),
        ({"values": np.zeros(99)}, "values has the wrong shape"),
        ({"values": np.array([{}])}, "a pickle"),
        ({"meta": {"observations": 3}}, "is damaged"),
        ({"meta": {"settings": {}, "functions": []}}, "make no sense"),
    ],
)
def test_a_bad_file_is_refused_and_the_old_output_kept(altered, tmp_path, changes, message):
    path, out = altered(FORMAT_1, **changes), tmp_path / "page.html"
    out.write_text("before")
    with pytest.raises(UsageError, match=message):
        sc2agents.export(path, out)
    assert out.read_text() == "before" and sorted(tmp_path.iterdir()) == [path, out]


@pytest.mark.parametrize("name", ["steps", "scores", "player", "unit_counts", "units", "camera"])
def test_a_damaged_wait_is_refused(waiting_episode, altered, tmp_path, name):
    old = Episode(waiting_episode)[f"waits/{name}"]
    for new in (None, old[1:], *([old + 10**4] if name in ("steps", "unit_counts") else [])):
        with pytest.raises(UsageError, match="damaged"):
            sc2agents.export(
                altered(waiting_episode, **{f"waits/{name}": new}), tmp_path / "a.html"
            )


@hypothesis.given(strategies.integers(0, 999), strategies.booleans())
def test_a_cut_or_flipped_file_is_refused_or_unchanged(tmp_path_factory, thousandths, is_cut):
    data = bytearray(FORMAT_1.read_bytes())
    place = len(data) * thousandths // 1000
    data[place] ^= 0xFF
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(data[:place] if is_cut else data)
    try:
        episode = Episode(path)
        arrays = {name: episode[name] for name in episode.names()}
    except UsageError as error:
        assert "damaged" in str(error)
    else:
        np.testing.assert_equal(arrays, dict(np.load(FORMAT_1)))


def test_a_file_that_would_unpack_past_the_limit_is_not_unpacked(tmp_path, monkeypatch):
    header = io.BytesIO()
    claim = {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(tmp_path / "claims.npz", "w") as archive:
        archive.writestr("kind.npy", header.getvalue())
    with pytest.raises(UsageError, match="over the size limit"):
        Episode(tmp_path / "claims.npz")
    monkeypatch.setattr(episodes, "MAX_BYTES", FORMAT_1.stat().st_size)
    with pytest.raises(UsageError, match="would unpack to more than"):
        Episode(FORMAT_1)


_VALUES = (None, True, -1, 0, 10**30, 0.5, "", "planted", "planted:CartPole-v1", ["planted"], {})


@hypothesis.settings(max_examples=40)
@hypothesis.given(strategies.data())
def test_altered_contents_give_no_traceback_import_or_changed_file(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("altered")
    (folder / "planted.py").write_text("")
    arrays, pick = dict(np.load(FORMAT_1)), lambda some: data.draw(strategies.sampled_from(some))
    meta = json.loads(str(arrays["meta"]))
    if where := pick([meta, meta["config"], meta["settings"], None, None]):
        where[pick(sorted(where))] = pick(_VALUES)
    else:
        name = pick([name for name, array in arrays.items() if array.ndim and name != "rejections"])
        old = arrays[name]
        junk = [np.full(old.shape, value) for value in (np.nan, np.inf, -1, 2**31 - 1)]
        arrays[name] = pick([*junk, old[..., None], old[..., :1], old.astype(bool)])
    np.savez(path := folder / "episode.npz", **arrays | {"meta": json.dumps(meta)})
    before = path.read_bytes()
    with pytest.MonkeyPatch.context() as patch, np.errstate(all="ignore"):
        patch.syspath_prepend(folder)
        for attempt in (
            lambda: sc2agents.export(path, folder / "page.html"),
            lambda: sc2agents.export(path, folder / "clip.gif", size=64),
            lambda: open_source(path, {"algo": "bc", "data": str(path)}, None),
        ):
            with contextlib.suppress(UsageError):
                attempt()
    assert "planted" not in sys.modules and path.read_bytes() == before


@pytest.mark.parametrize("change", [np.ravel, np.atleast_3d, np.sqrt, lambda old: old + 10**6])
def test_offline_refuses_actions_that_are_not_the_games(altered, change):
    path = altered(FORMAT_1, actions=change(Episode(FORMAT_1)["actions"]))
    with pytest.raises(UsageError, match="actions"):
        open_source(path, {"algo": "bc", "data": str(path)}, None)


def test_an_episode_that_names_a_module_trains_without_importing_it(altered, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    (path,) = sc2agents.record("random", tmp_path / "episodes", env="CartPole-v1")
    names = {"env": "planted:CartPole-v1", "modules": ["planted"], "wrap": ["planted"]}
    path = altered(path, {"env": names["env"], "config": Episode(path).meta.config | names})
    agent = sc2agents.train_offline(path, "bc", out=tmp_path / "run", steps=2, eval_episodes=0)
    sc2agents.record(agent.name, tmp_path / "again")
    assert "planted" not in sys.modules


_WITH_A_FULL_DISK = """
import resource, sys, sc2agents
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
for out in sys.argv[2:]:
    try:
        sc2agents.export(sys.argv[1], out)
    except sc2agents.UsageError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_an_export_that_cannot_finish_keeps_the_old_file(tmp_path):
    outs = [tmp_path / f"old.{suffix}" for suffix in ("gif", "html", "mp4")]
    for out in outs:
        out.write_text("before")
    command = [sys.executable, "-B", "-c", _WITH_A_FULL_DISK, FORMAT_1, *outs]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.count("Cannot write") == 3
    assert [path.read_text() for path in sorted(tmp_path.iterdir())] == ["before"] * 3


def test_in_a_notebook_an_episode_is_its_page(tmp_path):
    sc2agents.export(FORMAT_1, tmp_path / "page.html")
    frame = Episode(FORMAT_1)._repr_html_()
    source = frame.partition('srcdoc="')[2].removesuffix('"></iframe>')
    assert '"' not in source and html.unescape(source) == (tmp_path / "page.html").read_text(
        "utf-8"
    )


def test_watch_opens_a_new_page_or_prints_its_path(cli, tmp_path, monkeypatch):
    opened = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DISPLAY", ":0")
    for number, has_browser, words in ((1, True, "Opened"), (2, False, "Open this in a browser:")):
        monkeypatch.setattr("webbrowser.open", lambda url, ok=has_browser: opened.append(url) or ok)
        status, output = cli("watch", "random", "--env=CartPole-v1")
        page = tmp_path.resolve() / f"watch-{number}.html"
        assert status == 0 and f"{words} {page}" in output and opened[-1] == page.as_uri()
    assert len(list(tmp_path.iterdir())) == 2


def test_the_commands(tmp_path, cli):
    status, output = cli("record", "random", "--env=CartPole-v1", f"--out={tmp_path}")
    assert status == 0 and "CartPole-v1 (gymnasium)" in output
    assert cli("replay", tmp_path, f"--out={tmp_path}/page.html")[0] == 0
    for arguments, message in (
        (["record", "random"], "--out=episodes"),
        (["replay", tmp_path, "--episode=1", f"--out={tmp_path}/a.html"], "from 0 to 0"),
        (["replay", tmp_path, f"--out={tmp_path}/clip.gif"], "not a minigame"),
        (["replay", tmp_path, f"--out={tmp_path}/clip.avi"], "End it in"),
        (["replay", tmp_path / "page.html", f"--out={tmp_path}/a.html"], "not an sc2agents"),
        (["replay", tmp_path / "none.npz", f"--out={tmp_path}/a.html"], "No such file"),
        (["replay", tmp_path, f"--out={tmp_path}/page.html/a.html"], "Cannot write"),
    ):
        status, output = cli(*arguments)
        assert status == 2 and message in output
