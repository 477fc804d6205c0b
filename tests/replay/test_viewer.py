import io
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from browser import browser, open_page  # noqa: F401
from PIL import Image, ImageColor

import sc2agents
from sc2agents import Episode
from sc2agents.replay.overview import ARENAS
from sc2gym import spec, sprites, standin
from sc2gym.objects import DOT, REGION, ObjectColumn, Objects
from sc2gym.sim import register_unit, rulebook
from sc2gym.sim.maps import map_named
from sc2gym.spec import UnitColumn

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def view(open_page, tmp_path):  # noqa: F811
    def page_of(episode, step=0, **device):
        sc2agents.export(episode, out := tmp_path / f"{len(list(tmp_path.iterdir()))}.html")
        return at_step(open_page(out, f"#step={step:,}", **device), step)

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


def stage_of(page):
    return np.array(Image.open(io.BytesIO(page.locator("#stage").screenshot())))


def point_in(page, selector, across, down):
    page.locator(selector).first.scroll_into_view_if_needed()
    box = page.locator(selector).first.bounding_box()
    return box["x"] + float(across) * box["width"], box["y"] + float(down) * box["height"]


def hover(page, selector, across, down):
    page.mouse.move(*point_in(page, selector, across, down))


def row_of(page, name):
    """The cells of a named value, in the table of what is pointed at."""
    return page.locator("#values tr", has_text=name).locator("td").all_inner_texts()[1:]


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
    assert page.inner_text("#calls span") == "The clock ran out."
    page.click("#back")
    assert (
        at_step(page, 239).inner_text("#calls b") == spec.FUNCTIONS[episode["actions"][-1, 0]].name
    )
    page.fill("#scrub", "230")
    at_step(page, 230).keyboard.press("ArrowUp")
    assert page.input_value("#speed") == "4"
    page.keyboard.press("Space")
    expect(at_step(page, 240).locator("#play")).to_have_text("Play")


def test_the_page_shows_what_the_network_saw_and_thought(view, trained_episode):
    episode, step = Episode(trained_episode), 45  # in the middle of a later chunk
    page, screen = view(trained_episode, step), episode["observations/screen"][step]
    shown = page.evaluate("layers.map((layer) => [...valuesOf(layer, state.shown.mind)])")
    np.testing.assert_array_equal(shown, screen.reshape(len(screen), -1))
    y, x = np.argwhere(screen[0] == spec.Owner.NEUTRAL)[5]
    hover(page, "#layers canvas", (x + 0.5) / 32, (y + 0.5) / 32)
    assert page.inner_text("#pixel") == f"player_relative at ({x}, {y}): neutral (3)"
    assert set(page.locator("#layers .key").first.inner_text().split()) == {"own", "neutral"}

    functions = episode["probs/function"][step]
    best = f"{episode.meta.functions[functions.argmax()]}\n{functions.max():.1%}"
    assert page.inner_text("#functions div") == best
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


def test_an_overlay_hides_neither_the_ground_nor_the_heat(view, trained_episode):
    page = view(trained_episode, 45)
    before = stage_of(page)
    page.click("#layers button")
    expect(page.locator("#layers button").first).to_have_attribute("aria-pressed", "true")
    changed = (stage_of(page) != before).any(2)
    assert 0 < changed.mean() < 0.1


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
    assert page.inner_text("#tip caption") == spec.UNIT_NAMES[unit[UnitColumn.TYPE]]
    page.keyboard.press("End")
    expect(page.locator("#calls b")).to_have_text("The episode is over")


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
    assert page.inner_text("#functions span") == name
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
    for selector in ("#stage", "#calls b", "#calls .failure", "#play", "#scrub", "#failures"):
        assert is_in_view(page, selector), selector
    assert not page.evaluate(
        """[...document.querySelectorAll("html, #panels, #decision *, .bars *")]
           .filter((one) => one.clientWidth && one.scrollWidth > one.clientWidth + 1)
           .map((one) => one.outerHTML)"""
    )
    marine = list(Episode(trained_episode).scenes())[5].units[0]
    hover(page, "#stage", *marine[[UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]].tolist())
    assert page.inner_text("#tip caption") == "Marine"


def test_a_pinned_pixel_or_unit_is_followed_through_time(view, trained_episode):
    episode = Episode(trained_episode)
    page, screens = view(trained_episode), episode["observations/screen"]
    y, x = np.argwhere(screens[0, 0] == spec.Owner.SELF)[0]
    place = (x + 0.5) / 32, (y + 0.5) / 32
    assert screens[-1, 0, y, x] != spec.Owner.SELF
    page.mouse.click(*point_in(page, "#stage", *place))
    hover(page, "#stage", 0.02, 0.98)
    page.keyboard.press("End")
    marine = list(episode.scenes())[-1].units[0]
    shown = row_of(at_step(page, 240), "place")[-1].strip("()").split(", ")
    assert list(map(float, shown)) == pytest.approx(marine[[UnitColumn.X, UnitColumn.Y]], abs=0.07)

    page.mouse.click(*point_in(page, "#layers canvas", *place))
    hover(page, "#layers canvas", 0.02, 0.98)
    for key, step in (("Home", 0), ("End", 240)):
        page.keyboard.press(key)
        words = at_step(page, step).inner_text("#pixel")
        assert f"at ({x}, {y}):" in words and words.endswith(f"({screens[step, 0, y, x]})")
    page.keyboard.press("Escape")
    expect(page.locator("#tip")).to_be_hidden()


def test_a_finger_reaches_and_reads_everything_on_a_phone(view, trained_episode, altered):
    refusals, rewards = np.zeros(240, "S64"), np.zeros(240)
    refusals[[60, 180]], rewards[[20, 200]] = b"NotEnoughMinerals", 1
    page = view(altered(trained_episode, rejections=refusals, rewards=rewards), 100, **PHONE)
    for label, step in (
        *(("Next reward", 200), ("Previous refusal", 180), ("Previous reward", 20)),
        *(("Next refusal", 60), ("Step forward", 61), ("Step back", 60)),
    ):
        assert is_in_view(page, f"[aria-label='{label}']")
        page.get_by_label(label).tap()
        at_step(page, step)
    page.touchscreen.tap(*point_in(page, "#layers figure:last-child canvas", 0.5, 0.5))
    expect(page.locator("#pixel")).to_be_in_viewport(ratio=1)
    assert not page.evaluate(
        """[...document.querySelectorAll("body :not(script, option)")].filter((one) => {
          const { width, height } = one.getBoundingClientRect();
          const isSmall = one.matches("button, select, label") && Math.min(width, height) < 43.5;
          const isFine = one.textContent && parseFloat(getComputedStyle(one).fontSize) < 12;
          return width && (isSmall || isFine);
        }).map((one) => one.outerHTML)"""
    )
    page.get_by_label("Unpin").tap()
    expect(page.locator("#tip")).to_be_hidden()


def test_refusals_are_counted_marked_and_found(view, random_episode, altered):
    refusals = np.zeros(240, "S64")
    refusals[[60, 180]] = b"NotEnoughMinerals"
    page = view(altered(random_episode("MoveToBeacon"), rejections=refusals))
    assert page.inner_text("#failures span") == "2 refused"
    reds = page.evaluate(
        """[60, 120, 180].map((step) => $("chart").getContext("2d")
           .getImageData(chartX(step, $("chart").width), $("chart").height - 8, 1, 1).data[0])"""
    )
    assert reds[0] > 200 > reds[1] and reds[2] > 200
    for key, step in (("r", 60), ("r", 180), ("Shift+R", 60)):
        page.keyboard.press(key)
        assert at_step(page, step).inner_text("#calls .failure") == "Refused: not enough minerals"


def test_space_plays_after_a_click_and_presses_after_a_tab(view, trained_episode):
    page = view(trained_episode)
    for selector in ("#orders", "#layers button", "#layers canvas", "#back"):
        page.click(selector)
        for label in ("Pause", "Play"):
            page.keyboard.press("Space")
            assert page.inner_text("#play") == label
    assert not page.is_checked("#orders")
    page.keyboard.press("Home")
    page.focus("#play")
    for key in ("Tab", "Space", "Space", "Space"):
        page.keyboard.press(key)
    assert at_step(page, 3).inner_text("#play") == "Play"
    page.wait_for_url("**#step=3")
    page.reload()
    at_step(page, 3)


def test_the_whole_map_holds_every_unit(view, tmp_path):
    (path,) = sc2agents.record("scripted", tmp_path / "episodes", env="BuildMarines")
    page, units = view(path, 1200), Episode(path)["scene/units"]
    page.check("#whole")
    left, top, side = page.evaluate("Object.values(stageArea(state.shown))")
    x, y, radius = units[:, [UnitColumn.X, UnitColumn.Y, UnitColumn.RADIUS]].T
    for offset in (x - left, top - y):
        assert (offset > radius).all() and (offset < side - radius).all()
    assert page.evaluate("look.abilities[16]") == "Move"


def test_the_game_moves_on_through_a_wait_and_the_agents_list_does_not(view, waiting_episode):
    episode, page = Episode(waiting_episode), view(waiting_episode, 1)
    assert page.inner_text("#calls").endswith("then waits 8 s") and page.is_hidden("#waiting")
    assert page.inner_text("#believed") == "9 Marines and 3 Roaches, which fill the list"
    assert page.inner_text("#mistakes") == "Missed: 1 Roach."
    marine = list(episode.scenes())[1].units[0]
    page.mouse.click(*point_in(page, "#stage", *marine[[UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]]))
    page.fill("#scrub", "4")
    expect(page.locator("#waiting")).to_have_text("Waiting: 1.5 s of 8 s")
    believed, true = row_of(at_step(page, 1), "place")
    later = list(episode.scenes("waits"))[2].units[0]
    for text, unit in ((believed, marine), (true, later)):
        assert float(text[1:].partition(",")[0]) == pytest.approx(unit[UnitColumn.X], abs=0.07)
    assert believed != true
    page.wait_for_url("**#step=1&wait=3")
    for key, step in (("ArrowLeft", 1), ("ArrowRight", 2), ("ArrowRight", 3)):
        page.keyboard.press(key)
        expect(at_step(page, step).locator("#waiting")).to_be_hidden()


def test_a_stored_agent_shows_how_long_it_would_wait(view):
    episode = Episode(Path(__file__).with_name("episode_format_2.npz"))
    page = view(episode.path, step := int(episode.waited.argmax()))
    wait = episode["actions"][step, spec.WAIT]
    words = f"{1.5 * spec.WAITS[wait]:g} s\n{episode['probs/wait'][step, wait]:.1%}"
    assert wait and page.inner_text("#waits .chosen") == words


def test_a_registered_unit_and_changed_rules_are_named(view, tmp_path, monkeypatch):
    def game():
        spawn = [("Marine", 30, 28), ("Stalker", 34, 28)]
        options = {"rules": {"Marine": {"damage": 99}}, "spawn": lambda rng: spawn, "step_mul": 32}
        return gym.make("SC2DefeatRoaches-v0", max_episode_steps=2, **options)

    with monkeypatch.context() as patch:
        patch.setattr(rulebook, "_REGISTERED", {})
        patch.setattr(spec, "UNIT_NAMES", dict(spec.UNIT_NAMES))
        register_unit("Stalker", like="Roach", hp=80)
        (path,) = sc2agents.record(lambda seen: np.zeros(17, int), tmp_path / "episodes", env=game)
    page, stalker = view(path), next(Episode(path).scenes()).units[1]
    hover(page, "#stage", *stalker[[UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]])
    assert page.inner_text("#tip caption") == "Stalker"
    assert "Marine.damage=99" in page.inner_text("#about")
    assert "1 Stalker gone" in page.inner_text("#cause")


def test_objects_are_drawn_and_named_and_their_mistakes_marked(view, altered, tmp_path):
    def game():
        layers = ["player_relative", "selected", "unit_type", "unit_density", "unit_hit_points"]
        options = {"map_name": "DefeatRoaches", "screen_layers": layers, "step_mul": 480}
        return Objects(gym.make("SC2Game-v0", **options), rows=16)

    episode = Episode(sc2agents.record("random", tmp_path / "episodes", env=game)[0])
    objects, page = episode["observations/objects"], view(episode.path)
    assert page.inner_text("#believed") == "9 Marines and 4 Roaches"
    assert page.inner_text("#mistakes") == page.inner_text("#undrawn").partition("objects")[1] == ""
    with gym.make("SC2Game-v0", **episode.meta.settings) as env:
        screen = env.reset(seed=episode.meta.seed)[0]["screen"]
    shown = page.evaluate("layers.map((layer) => [...valuesOf(layer, state.shown.mind)])")
    np.testing.assert_array_equal(shown[: len(screen)], screen.reshape(len(screen), -1))

    first, columns = objects[0], [UnitColumn.X, UnitColumn.Y]
    misread, moved = np.flatnonzero(first[:, UnitColumn.TYPE] == spec.UNIT_TYPES["Roach"])[:2]
    first[misread, UnitColumn.HP], first[moved, columns] = 100, (33, 16)
    first[13:15, :4] = (DOT, spec.Owner.ENEMY, 27, 16), (REGION, 0, 39, 16)
    first[14, [UnitColumn.RADIUS, ObjectColumn.UNSEEN, ObjectColumn.UNEXPLORED]] = 5, 40, 0.5
    page = view(altered(episode.path, **{"observations/objects": objects}))
    assert page.inner_text("#believed") == "9 Marines, 4 Roaches, 1 dot and 1 region"
    mistakes = "Missed: 1 Roach. Not there: 1 Roach and 1 dot. Misread: 1 Roach."
    assert page.inner_text("#mistakes") == mistakes
    hover(page, "#stage", *first[misread, [UnitColumn.SCREEN_X, UnitColumn.SCREEN_Y]])
    assert (
        row_of(page, "hit points")[0].startswith("100") and row_of(page, "hit")[1] == "145 of 145"
    )
    assert page.inner_text("#values .wrong td") == "hit points"
    hover(page, "#stage", 0.75, 0.875)
    assert row_of(page, "unexplored") == ["50%"] and row_of(page, "unseen") == ["40 steps"]
    crossing = colour_at(page, 0.5, 0.875)  # the middle of the Roach that is not there
    page.keyboard.press("b")
    expect(page.locator("#tip")).to_be_hidden()
    assert crossing[0] > 100 > colour_at(page, 0.5, 0.875)[0]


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
    assert "minimap camera" in page.locator("#layers button").all_inner_texts()
    assert page.evaluate("facts.trails.length") == 3


def test_a_stand_in_episode_names_its_backend_and_its_rewards(view, tmp_path, monkeypatch):
    monkeypatch.setenv("SC2PATH", str(standin.install(tmp_path / "game")))
    agent = sc2agents.load("scripted", env="DefeatRoaches", backend="sc2")
    agent.config = agent.config.changed(step_mul=48)
    episode = Episode(sc2agents.record(agent, tmp_path / "episodes")[0])
    meta, step = episode.meta, int(episode["rewards"].argmax())
    assert (meta.backend, meta.scripted, meta.teacher) == ("standin", True, "scripted")
    page = view(episode.path, step)
    assert "standin (our simulator" in page.inner_text("#about")
    assert page.inner_text("#cause").startswith(f"+{episode['rewards'][step]:g}: 1 Roach killed")


def test_a_real_replay_says_what_is_reconstructed(view, shared):
    page = view(next(shared.glob("recordings/replays/DefeatRoaches__SatapasT*")), 29)
    assert "score 151 on sc2" in page.inner_text("#about")
    assert "Reconstructed on our simulator: motion" in page.inner_text("#notice")
    assert page.inner_text("#cause") == "+10: 1 Roach killed"  # at loop 240, says the file
    page.keyboard.press("End")
    assert at_step(page, 225).inner_text("#score") == "151"
    assert page.inner_text("#calls span") == "The army is lost." and page.is_hidden("#inputs")


def test_a_real_replay_lists_every_order_and_dates_its_accounts(view, shared):
    replays = shared / "recordings/replays"
    page = view(next(replays.glob("CollectMineralShards__chris*")), 30)
    assert page.locator("#calls b").all_inner_texts() == ["Move"] * 5
    page = view(next(replays.glob("BuildMarines*40eced*")), 125)
    assert page.inner_text("#stock").startswith("Sampled at 1:00: 460 minerals")
    assert page.inner_text("#calls b") == "Build SupplyDepot"
    assert page.inner_text("#calls .failure") == "Nothing was built"


def test_a_notebooks_frame_plays(open_page, random_episode, tmp_path):  # noqa: F811
    path = tmp_path / "notebook.html"
    path.write_text(
        f'<meta charset="utf-8">{Episode(random_episode("MoveToBeacon"))._repr_html_()}', "utf-8"
    )
    frame = open_page(path).frame_locator("iframe")
    at_step(frame, 0).locator("#forward").click()
    at_step(frame, 1)
