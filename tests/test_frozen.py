"""`Frozen` behaves as `@dataclass(frozen=True)` does, which is the oracle."""

import pickle
from copy import deepcopy
from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace
from functools import cached_property
from inspect import signature
from itertools import product

import pytest

from tandem.frozen import Frozen


class Ours(Frozen):
    plain: int
    hidden: int = field(default=0, repr=False)
    not_compared: int = field(default=0, compare=False)
    not_hashed: int = field(default=0, hash=False)

    @cached_property
    def derived(self):
        return [self.plain]


@dataclass(frozen=True)
class Pythons:
    plain: int
    hidden: int = field(default=0, repr=False)
    not_compared: int = field(default=0, compare=False)
    not_hashed: int = field(default=0, hash=False)


class Subclass(Ours, kw_only=True):
    more: int = 0


def test_it_compares_hashes_and_prints_as_a_dataclass():
    for first, second in product(product((0, 1), repeat=4), repeat=2):
        ours, pythons = [Ours(*first), Ours(*second)], [Pythons(*first), Pythons(*second)]
        assert (ours[0] == ours[1]) == (pythons[0] == pythons[1])
        assert len(set(map(hash, ours))) == len(set(map(hash, pythons)))
        assert repr(ours[0]) == repr(pythons[0]).replace("Pythons", "Ours")
        assert asdict(replace(ours[0], plain=7)) == asdict(replace(pythons[0], plain=7))


@pytest.mark.parametrize("name", ["plain", "hidden", "unknown"])
def test_it_cannot_be_changed(name):
    with pytest.raises(FrozenInstanceError):
        setattr(Ours(1), name, 2)
    with pytest.raises(FrozenInstanceError):
        delattr(Ours(1), name)


def test_a_subclass_adds_fields_and_equals_only_its_own_kind():
    assert Subclass(1, more=2) == Subclass(1, more=2) != Subclass(1)
    assert Subclass(1) != Ours(1) != Pythons(1)
    with pytest.raises(TypeError):
        Subclass(1, 0, 0, 0, 2)


@pytest.mark.parametrize(
    ("ordered", "named"),
    [((), {}), ((1,), {"plain": 1}), ((1,), {"unknown": 1}), ((1, 2, 3, 4, 5), {})],
)
def test_it_refuses_the_arguments_that_a_dataclass_refuses(ordered, named):
    for kind in (Ours, Pythons):
        with pytest.raises(TypeError):
            kind(*ordered, **named)


def test_each_gets_its_own_default_from_a_factory_and_fields_keep_their_order():
    class Made(Frozen):
        first: list = field(default_factory=list)
        second: int = 0

    assert Made().first is not Made().first
    assert [*vars(Made(second=1)).items()] == [("first", []), ("second", 1)]


def test_its_signature_names_its_fields():
    assert signature(Ours).parameters == signature(Pythons).parameters
    assert str(signature(Subclass)).endswith(", *, more: int = 0)")


def test_it_can_be_copied_and_cache_a_property():
    ours = Ours(1)
    assert ours.derived is ours.derived
    assert pickle.loads(pickle.dumps(ours)) == deepcopy(ours) == Ours(1)
