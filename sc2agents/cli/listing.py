"""sc2agents list"""

from typing import TYPE_CHECKING

from sc2agents.cli.command import Command, Flags

if TYPE_CHECKING:
    from sc2agents.runs.recipes import Recipe

_OTHERS_WITH_RECIPES = ("SC2MoveToBeacon-v0", "SC2CollectMineralShards-v0", "CartPole-v1")


def _describe(recipe: "Recipe") -> str:
    choices = {
        name: f"{recipe.choices[name]}{'*' * (name in recipe.open)}" for name in ("algo", "network")
    }
    teacher = "scripted teacher" if recipe.choices["teacher"] else ""
    steps = recipe.options.get("steps", "")
    return f"    {recipe.name:<16}{choices['algo']:<9}{choices['network']:<12}{steps:<6}{teacher}"


def _run(arguments: list[str], values: Flags) -> None:
    from sc2agents.agents import pretrained
    from sc2agents.envs.environments import EnvSource, user_maps
    from sc2agents.envs.wrappers import WRAPPERS
    from sc2agents.methods import METHODS, OFFLINE_METHODS
    from sc2agents.networks import BODIES
    from sc2agents.runs.recipes import recipes_for
    from sc2gym.spec import MINIGAMES

    maps = [*MINIGAMES, *user_maps()]
    for title, names in {
        "Maps (--env, which also takes Gymnasium ids)": maps,
        "Algorithms (--algo)": METHODS,
        "Offline algorithms": OFFLINE_METHODS,
        "Networks (--network)": BODIES,
        "Wrappers (--set wrap=)": WRAPPERS,
        "Shipped agents (eval AGENT --env=MAP)": [*pretrained.NAMES, "scripted", "random"],
    }.items():
        if names:
            print(f"{title}:\n  {', '.join(names)}")
    print("Recipes (--recipe). The first is the default, and * marks what may be any other:")
    for env in (*maps, *_OTHERS_WITH_RECIPES):
        print(f"  {env}")
        for recipe in recipes_for(EnvSource.find(env)).values():
            print(_describe(recipe).rstrip())


COMMAND = Command(
    "Show the maps, algorithms, networks, recipes and shipped agents.", "", lambda _: None, _run
)
