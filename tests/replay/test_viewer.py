import gymnasium as gym
import numpy as np
import pytest
from browser import browser, open_page  # noqa: F401
from PIL import ImageColor

import sc2agents
from sc2agents import Episode
from sc2agents.replay.overview import ARENAS
from sc2gym import spec, sprites, standin
from sc2gym.sim.maps import map_named
from sc2gym.spec import UnitColumn

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


@pytest.fixture
def view(open_page, tmp_path):  # noqa: F811
    def page_of(episode, step=0):
        sc2agents.export(episode, out := tmp_path / f"{len(list(tmp_path.iterdir()))}.html")
        return at_step(open_page(out, f"#step={step}"), step)

    return page_of


def at_step(page, step):
    expect(page.locator("#position")).to_contain_text(f"step {step:,} of")
    return page


def colour_at(page, across, down):
    return page.evaluate(
        """([across, down]) => {
          const { width, height } = $("stage"), pen = $("stage").getContext("2d");
          return [...pen.getImageData(across * width, down * height, 1, 1).data].slice(0, 3);
        }""",
        [float(across), float(down)],
    )


def hover(page, selector, across, down):
    box = page.locator(selector).first.bounding_box()
    page.mouse.move(box["x"] + across * box["width"], box["y"] + down * box["height"])


def test_keys_buttons_and_the_scrubber_move_through_time(view, random_episode):
    episode = Episode(random_episode("CollectMineralShards"))
    page, rewarded = view(episode.path), np.flatnonzero(episode["rewards"][1:]) + 1
    for key, step in (
        *(("ArrowLeft", 0), ("ArrowRight", 1), ("Shift+ArrowRight", 11), ("Home", 0)),
        *(("n", rewarded[0]), ("n", rewarded[1]), ("p", rewarded[0]), ("End", 240)),
    ):
        page.keyboard.press(key)
        at_step(page, step)
    assert page.inner_text("#score") == f"{episode.score:g}"
    assert page.inner_text("#details") == "The clock ran out."
    page.click("#back")
    assert (
        at_step(page, 239).inner_text("#action") == spec.FUNCTIONS[episode["actions"][-1, 0]].name
    )
    page.fill("#scrub", "230")
    at_step(page, 230).keyboard.press("ArrowUp")
    assert page.input_value("#speed") == "4"
    page.keyboard.press("Space")
    expect(at_step(page, 240).locator("#play")).to_have_text("Play")


def test_the_page_shows_what_the_network_saw_and_thought(view, trained_episode):
    episode, step = Episode(trained_episode), 45  # in the middle of a later chunk
    page, screen = view(trained_episode, step), episode["observations/screen"][step]
    shown = page.evaluate("layers.map((layer) => [...valuesOf(layer, state.shown)])")
    np.testing.assert_array_equal(shown, screen.reshape(len(screen), -1))
    y, x = np.argwhere(screen[0] == spec.Owner.NEUTRAL)[5]
    hover(page, "#layers canvas", (x + 0.5) / 32, (y + 0.5) / 32)
    assert page.inner_text("#readout") == f"player_relative at ({x}, {y}): 3"

    functions = episode["probs/function"][step]
    best = f"{episode.meta.functions[functions.argmax()]}\n{functions.max():.1%}"
    assert page.inner_text("#choices .bars div") == best
    assert float(page.inner_text("#value")) == pytest.approx(episode["values"][step], rel=0.01)


def test_heat_lies_on_the_pixel_that_the_policy_prefers(view, trained_episode, altered):
    probs = np.zeros((240, 32, 32), np.float16)
    probs[:, 29, 5] = 1
    page = view(altered(trained_episode, **{"probs/screen": probs.reshape(240, -1)}), 45)
    assert "Move_screen" in page.inner_text("#heat-key")
    assert colour_at(page, 5.5 / 32, 29.5 / 32)[0] > 150 > colour_at(page, 29.5 / 32, 5.5 / 32)[0]
    page.keyboard.press("h")
    expect(page.locator("#heat-key")).to_be_hidden()
    assert colour_at(page, 5.5 / 32, 29.5 / 32) == list(ImageColor.getrgb(sprites.GROUND[0]))


@pytest.mark.parametrize("name", spec.MINIGAMES)
def test_units_are_drawn_where_they_stand(view, random_episode, name):
    page = view(random_episode(name))
    page.uncheck("#whole")
    units = next(Episode(random_episode(name)).scenes()).units
    unit = units[units[:, UnitColumn.OWNER] == spec.Owner.SELF][-1]
    place = unit[[UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]].tolist()
    red, _, blue = colour_at(page, *place)
    assert blue > 200 and blue > red
    hover(page, "#stage", *place)
    assert page.inner_text("#tip").startswith(spec.UNIT_NAMES[unit[UnitColumn.TYPE]])
    page.keyboard.press("End")
    expect(page.locator("#action")).to_have_text("The episode is over")


def test_another_environment_shows_its_numbers(view, trained, tmp_path):
    (path,) = sc2agents.record(trained("CartPole-v1", "dqn"), tmp_path / "episodes")
    page = view(path, 2)
    shown = [float(text) for text in page.locator("#vectors span:last-child").all_inner_texts()]
    assert shown == pytest.approx(Episode(path)["observations"][2], rel=0.01)
    assert page.inner_text("#choices h2") == "Top choices by action value"
    assert page.is_hidden("#stage")


def test_names_stay_text(view, trained_episode, altered):
    name = "</script><img src=x> \"'& 日本語 {{ 7 * 7 }}"
    page = view(altered(trained_episode, {"agent": name, "env": name, "functions": [name] * 3}))
    assert page.inner_text("h1") == page.inner_text("#about bdi") == name
    assert page.inner_text("#choices span") == name
    assert page.locator("img").count() == 0


def is_in_view(page, selector):
    """Whether all of it is in the window, with nothing over it and no scrolling."""
    return page.locator(selector).evaluate(
        """(element) => {
          const { left, top, right, bottom } = element.getBoundingClientRect();
          const shows = (y) => element.contains(document.elementFromPoint((left + right) / 2, y));
          return left >= 0 && right <= innerWidth && shows(top + 3) && shows(bottom - 3);
        }"""
    )


@pytest.mark.parametrize("size", [(360, 640), (740, 360), (680, 760), (900, 700), (1440, 900)])
def test_the_layout_holds_at_every_size(view, trained_episode, altered, size):
    changes = {"rejections": np.full(240, b"CantBuildTooCloseToResources", "S64")}
    changes["actions"] = np.tile(
        [spec.FUNCTION_IDS["Build_CommandCenter_screen"], *[1] * 16], (240, 1)
    )
    page = view(
        altered(trained_episode, {"functions": ["Build_SupplyDepot_screen"] * 3}, **changes)
    )
    page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
    box = page.locator("#stage").bounding_box()
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    assert at_step(page, 5).locator("#stage").bounding_box() == box
    assert box["width"] == box["height"] > 0.45 * min(size)
    for selector in ("#stage", "#action", "#refusal", "#play", "#scrub", "#refusals"):
        assert is_in_view(page, selector), selector
    assert not page.evaluate(
        """[...document.querySelectorAll("html, #panels, #decision *, .bars *")]
           .filter((one) => one.clientWidth && one.scrollWidth > one.clientWidth + 1)
           .map((one) => one.outerHTML)"""
    )
    marine = list(Episode(trained_episode).scenes())[5].units[0]
    hover(page, "#stage", *marine[[UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]].tolist())
    assert page.inner_text("#tip").startswith("Marine")


def test_what_is_pointed_at_follows_the_step(view, trained_episode):
    episode = Episode(trained_episode)
    page, screens = view(trained_episode), episode["observations/screen"]
    y, x = np.argwhere(screens[0, 0] == spec.Owner.SELF)[0]
    place = (x + 0.5) / 32, (y + 0.5) / 32
    assert screens[-1, 0, y, x] != spec.Owner.SELF
    page.click("#layers button")
    for selector, readout in (("#layers canvas", "#readout"), ("#stage", "#tip")):
        hover(page, selector, *place)
        for key, step in (("End", 240), ("Home", 0)):
            page.keyboard.press(key)
            words = f"player_relative at ({x}, {y}): {screens[step, 0, y, x]}"
            assert words in at_step(page, step).inner_text(readout)
    assert page.inner_text("#tip").startswith("Marine at")


def test_refusals_are_counted_marked_and_found(view, random_episode, altered):
    refusals = np.zeros(240, "S64")
    refusals[[60, 180]] = b"NotEnoughMinerals"
    page = view(altered(random_episode("MoveToBeacon"), rejections=refusals))
    assert page.inner_text("#refusals span") == "2 refused"
    reds = page.evaluate(
        """[60, 120, 180].map((step) => $("chart").getContext("2d")
           .getImageData(chartX(step, $("chart").width), $("chart").height - 8, 1, 1).data[0])"""
    )
    assert reds[0] > 200 > reds[1] and reds[2] > 200
    for key, step in (("r", 60), ("r", 180), ("Shift+R", 60)):
        page.keyboard.press(key)
        assert at_step(page, step).inner_text("#refusal") == "Refused: NotEnoughMinerals"


def test_space_belongs_to_a_focused_control_and_a_reload_keeps_the_place(view, random_episode):
    page = view(random_episode("MoveToBeacon"))
    page.press("#orders", "Space")
    assert not page.is_checked("#orders")
    for _ in range(3):
        page.press("#forward", "Space")
    assert at_step(page, 3).inner_text("#play") == "Play"
    page.wait_for_url("**#step=3")
    page.reload()
    at_step(page, 3)


def test_a_map_with_fog_opens_whole_with_its_minimap_heat_and_clicks(
    view, trained, altered, tmp_path
):
    name = "FindAndDefeatZerglings"
    assert {name: map_named(name).playable} == ARENAS
    (path,) = sc2agents.record(trained(name, network="compact", step_mul=96), tmp_path / "episodes")
    episode = Episode(path)
    size, actions = episode.meta.settings["minimap_size"], episode["actions"]
    probs = np.zeros((episode.steps, size, size), np.float16)
    probs[:, size * 3 // 4, size // 4] = 1  # the square to the lower right of (16, 16)
    actions[1, :5] = spec.FUNCTION_IDS["move_camera"], 0, 0, size * 3 // 4, size * 3 // 4
    page = view(altered(path, actions=actions, **{"probs/minimap": probs.reshape(-1, size**2)}), 1)

    def on_stage(x, y):  # the arena and a margin: 46 across, from (9, 51)
        return (x - 9) / 46, (51 - y) / 46

    half = 32 / size
    assert page.is_checked("#whole") and page.is_visible("#ground-key")
    assert colour_at(page, *on_stage(16 + half, 16 - half))[0] > 150
    ring = [colour_at(page, *on_stage(48 + half + x / 20, 16 - half))[0] for x in range(20)]
    assert max(ring) > 150
    assert "minimap camera" in page.locator("#layers span").all_inner_texts()
    assert page.evaluate("facts.trails.length") == 3


def test_a_stand_in_episode_names_its_backend_and_its_rewards(view, tmp_path, monkeypatch):
    monkeypatch.setenv("SC2PATH", str(standin.install(tmp_path / "game")))
    agent = sc2agents.load("scripted", env="DefeatRoaches", backend="sc2")
    agent.config = agent.config.changed(step_mul=48)
    episode = Episode(sc2agents.record(agent, tmp_path / "episodes")[0])
    meta, step = episode.meta, episode["rewards"].tolist().index(10)
    assert (meta.backend, meta.scripted, meta.teacher) == ("standin", True, "scripted")
    page = view(episode.path, step)
    assert "standin (our simulator" in page.inner_text("#about")
    assert page.inner_text("#cause") == "+10: 1 Roach killed"


def test_a_real_replay_says_what_is_reconstructed(view, shared):
    page = view(next(shared.glob("recordings/replays/DefeatRoaches__SatapasT*")), 29)
    assert "score 151 on sc2" in page.inner_text("#about")
    assert "Reconstructed on our simulator: motion" in page.inner_text("#notice")
    assert page.inner_text("#cause") == "+10: 1 Roach killed"  # at loop 240, says the file
    page.keyboard.press("End")
    assert at_step(page, 225).inner_text("#score") == "151"
    assert page.inner_text("#details") == "The army is lost." and page.is_hidden("#inputs")


def test_an_agent_that_sees_objects_shows_their_layers_and_its_clicks(view, trained, tmp_path):
    layers = ["player_relative", "selected", "unit_type", "unit_density", "unit_hit_points"]
    options = {"network": "objects", "objects": 16, "screen_layers": layers, "minimap_layers": []}
    agent = trained("DefeatRoaches", screen_size=64, unit_list=0, **options)
    episode = Episode(sc2agents.record(agent, tmp_path / "episodes")[0])
    with gym.make("SC2Game-v0", **episode.meta.settings) as env:
        env.reset(seed=0)
        screen = env.step(episode["actions"][0])[0]["screen"]
    page = view(episode.path, 1)
    shown = page.evaluate("layers.map((layer) => [...valuesOf(layer, state.shown)])")
    np.testing.assert_array_equal(shown, screen.reshape(len(layers), -1))
    assert np.argmax(page.evaluate("[...state.shown.tracks['heat/screen']]")) in np.flatnonzero(
        episode["probs/screen"][1] > 0.9 * episode["probs/screen"][1].max()
    )


def test_a_notebooks_frame_plays(open_page, random_episode, tmp_path):  # noqa: F811
    path = tmp_path / "notebook.html"
    path.write_text(
        f'<meta charset="utf-8">{Episode(random_episode("MoveToBeacon"))._repr_html_()}', "utf-8"
    )
    frame = open_page(path).frame_locator("iframe")
    at_step(frame, 0).locator("#forward").click()
    at_step(frame, 1)
