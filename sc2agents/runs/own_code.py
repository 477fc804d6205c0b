"""The user's own code that a run names, which has to travel with it to other processes."""

from typing import Any, NamedTuple

from sc2agents.envs.environments import register_if_new, user_units
from sc2agents.registry import REGISTRIES, modules_behind


class OwnCode(NamedTuple):
    registered: list[tuple[str, str, Any, Any]]  # the kind, name, entry and source of each
    user_maps: list[Any]
    user_units: tuple[Any, ...]

    @classmethod
    def named(cls, names: list[tuple[str, str]], user_maps: list[Any]) -> "OwnCode":
        """Of some (kind, name), those that the user registered."""
        registered = [
            (kind, name, REGISTRIES[kind][name], REGISTRIES[kind].sources[name])
            for kind, name in names
            if kind in REGISTRIES and name in REGISTRIES[kind].sources
        ]
        return cls(registered, user_maps, user_units())

    def modules(self) -> Any:
        sources = [source for *_, source in self.registered]
        return modules_behind(sources + [each.each_loop for each in self.user_maps])

    def register(self) -> None:
        for kind, name, entry, source in self.registered:
            REGISTRIES[kind].add(name, entry, source)
        for user_map in self.user_maps or [None]:
            register_if_new(user_map, self.user_units)
