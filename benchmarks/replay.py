"""What the replay of a whole BuildMarines episode costs: CPU time, sizes, memory, and scrubbing.

It needs the dev extra and Chromium.
"""

import random
import shutil
import tempfile
import time
import tracemalloc
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

import sc2agents

_SHOW_STEPS = """async (steps) => {
  for (state.position of steps) {
    await render();
    await new Promise(requestAnimationFrame);
  }
}"""


def browser_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def export_peak(episode, page):
    tracemalloc.start()
    sc2agents.export(episode, page)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def seek_milliseconds(browser, path, steps):
    """The CPU time of all the browser's processes for each step shown."""
    page = browser.new_page()
    page.goto(path.as_uri())
    page.wait_for_selector("#position:has-text('step')")
    page.evaluate(_SHOW_STEPS, list(range(60)))  # while the browser is still starting up
    before = browser_seconds()
    page.evaluate(_SHOW_STEPS, steps)
    spent = browser_seconds() - before
    page.close()
    return 1000 * spent / len(steps)


def main():
    with tempfile.TemporaryDirectory() as name, sync_playwright() as driver:
        folder = Path(name)
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        options = {"steps": 16, "games": 2, "eval_episodes": 0, "progress": False}
        untrained = sc2agents.train("BuildMarines", "a2c", out=folder / "run", **options)
        print("| Agent | Steps | Record | Export | Episode | Page | Peak | Next | Any step |")
        print("|---" * 9 + "|")
        for index, (label, agent, env) in enumerate(
            [
                ("scripted, MoveToBeacon", "scripted", "MoveToBeacon"),
                ("scripted, BuildMarines", "scripted", "BuildMarines"),
                ("the one recipe, untrained, BuildMarines", untrained, None),
            ]
        ):
            sc2agents.evaluate(agent, 1, env=env, max_steps=1)  # so that nothing is left to load
            began = time.process_time()
            (episode,) = sc2agents.record(agent, folder / str(index), env=env)
            recorded = time.process_time()
            page, steps = folder / "page.html", sc2agents.Episode(episode).steps
            sc2agents.export(episode, page)  # so that the peak leaves out imports
            seconds = recorded - began, time.process_time() - recorded
            sizes = episode.stat().st_size, page.stat().st_size, export_peak(episode, page)
            orders = list(range(steps - 100, steps)), random.Random(0).sample(range(steps), 100)
            cells = [label, f"{steps:,}", *(f"{each:.1f} s" for each in seconds)]
            cells += [f"{size / 1e6:.1f} MB" for size in sizes]
            cells += [f"{seek_milliseconds(browser, page, order):.0f} ms" for order in orders]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
