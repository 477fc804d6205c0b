"""The game's long lists of ids, as the few classes that a network tells apart."""

import functools

import numpy as np

from sc2gym import spec
from sc2gym.batch import Array
from sc2gym.errors import check_choice
from sc2gym.objects.columns import DOT, REGION

_MOST_ONE_HOT = 17
_SHARED_CLASSES = 4
_MOBILE = ("Marine", "SCV", "Zergling", "Baneling", "Roach")
STILL = tuple(float(number) for name, number in spec.UNIT_TYPES.items() if name not in _MOBILE)


def classes_of(scale: int, known: tuple[int, ...] = ()) -> Array:
    """[scale] int64: the class of each value. 0 is "nothing there" and stays 0.

    A long list of ids would make a one-hot code far too wide, so there only the `known` ids get a
    class of their own and the rest share a few.
    """
    if scale <= _MOST_ONE_HOT:
        return np.arange(scale, dtype=np.int64)
    classes = 1 + len(known) + np.arange(scale, dtype=np.int64) % _SHARED_CLASSES
    classes[[0, *known]] = np.arange(1 + len(known))
    return classes


TYPE_CLASSES = classes_of(spec.SCREEN_LAYERS["unit_type"].scale, tuple(spec.UNIT_TYPES.values()))
KIND_OF = {name: int(TYPE_CLASSES[number]) for name, number in spec.UNIT_TYPES.items()}
DOT_KIND, REGION_KIND = int(TYPE_CLASSES.max()) + 1, int(TYPE_CLASSES.max()) + 2
# Ability ids: move, attack, gather, return, the four buildings, and training an SCV or a Marine.
ORDER_CLASSES = classes_of(4000, (16, 23, 295, 296, 318, 319, 320, 321, 524, 560))
ORDERS = int(ORDER_CLASSES.max()) + 1


def kind_count(of_objects: bool) -> int:
    return REGION_KIND + 1 if of_objects else DOT_KIND


@functools.cache
def kinds(of_objects: bool, ignored: tuple[str, ...] = ()) -> Array:
    """[type ids] int64: the kind of each type, or 0 for those that are `ignored`."""
    table = np.pad(TYPE_CLASSES, (0, REGION + 1 - len(TYPE_CLASSES)), "edge")
    if of_objects:
        table[[DOT, REGION]] = DOT_KIND, REGION_KIND
    for name in ignored:
        check_choice("unit", name, KIND_OF)
        table[spec.UNIT_TYPES[name]] = 0
    return table
