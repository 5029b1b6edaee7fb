"""Which calls may not run side by side."""

from collections.abc import Sequence

from tandem_tools.contract import Connects, Delegates, Effect, Reads, Remembers, Writes


def collide(these: Sequence[Effect], those: Sequence[Effect]) -> bool:
    return any(_collide(this, that) for this in these for that in those)


def only_reads(effects: Sequence[Effect]) -> bool:
    return bool(effects) and all(isinstance(effect, Reads) for effect in effects)


def _collide(this: Effect, that: Effect) -> bool:
    match this, that:
        case (Reads(), Reads()) | (Delegates(), Delegates()):
            return False
        case (Reads(a) | Writes(a), Reads(b) | Writes(b)):
            # Folded, since on some file systems `A` and `a` are one file.
            pairs = zip(a.parts, b.parts, strict=False)
            return all(x.casefold() == y.casefold() for x, y in pairs)
        case (Remembers(), Remembers()):
            return True
        case _:
            # The others may do anything, even start the server that a later call connects to.
            narrow = Reads | Writes | Connects | Remembers
            return not (isinstance(this, narrow) and isinstance(that, narrow))
