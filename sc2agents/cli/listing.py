"""Show the maps, algorithms, networks, recipes and shipped agents."""

from argparse import ArgumentParser, Namespace


def define(parser: ArgumentParser) -> None:
    """It has only --import."""


def run(values: Namespace) -> None:
    from sc2agents.agents import pretrained
    from sc2agents.envs.environments import user_maps
    from sc2agents.envs.wrappers import WRAPPERS
    from sc2agents.methods import METHODS, OFFLINE_METHODS
    from sc2agents.networks import BODIES
    from sc2agents.networks.cores import MEMORIES
    from sc2agents.runs.recipes import described
    from sc2gym.spec import MINIGAMES

    maps = [*MINIGAMES, *user_maps()]
    for title, names in {
        "Maps (--env, which also takes Gymnasium ids)": maps,
        "Algorithms (--algo)": METHODS,
        "Offline algorithms": OFFLINE_METHODS,
        "Networks (--network)": BODIES,
        "Memories (--set recurrent=)": MEMORIES,
        "Wrappers (--set wrap=)": WRAPPERS,
        "Shipped agents (eval AGENT --env=MAP)": [*pretrained.NAMES, "scripted", "random"],
    }.items():
        if names:
            print(f"{title}:\n  {', '.join(names)}")
    print("Recipes (--recipe), of which the first is the default:")
    for name, about in described().items():
        print(f"  {name:<10}{about}")
