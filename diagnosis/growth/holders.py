"""Picks, out of all that hold an owner path, the holders that get fuller."""

from collections import Counter
from dataclasses import dataclass, field

from heapgraph.diagnosis.growth.observations import HolderSnapshot
from heapgraph.diagnosis.parameters import is_most
from heapgraph.diagnosis.report import Holder

_PROBABLE = "probable "


@dataclass
class GrowingHolders:
    """What the holders of one path, in one role, did between an earlier dump and the last."""

    holders: list[Holder] = field(default_factory=list)
    own_keys: dict[str, str] = field(default_factory=dict)  # each holder's own owner path, by its `path`
    gains: dict[str, int] = field(default_factory=dict)  # by identity
    lengthened: dict[str, int] = field(default_factory=dict)  # in elements, where the length is known
    known: set[str] = field(default_factory=set)  # those that the earlier dump had at the same address
    unlisted: int = 0
    lost: int = 0  # by those that shrank or are gone
    gone: int = 0  # how many holders have vanished
    fixed_length: int | None = None  # of a holder that got fuller but not longer

    @property
    def gained(self) -> int:
        return sum(self.gains.values())

    @property
    def are_lasting(self) -> bool:
        """Whether most of the gain went to holders that were there before, and others lost little."""
        by_known = sum(self.gains[identity] for identity in self.known)
        return is_most(by_known, self.gained) and not is_most(self.lost, self.gained)

    @property
    def lead(self) -> str | None:
        """The lasting holder that has most of the gain, if any."""
        return next((each for each in self.known if is_most(self.gains[each], self.gained)), None)


def gaining_holders(holdings: list[HolderSnapshot], since: int, last: int) -> GrowingHolders:
    before = {entry[0]: entry for each in holdings if each.dump == since for entry in _entries(each)}
    groups = [each for each in holdings if each.dump == last]
    now = {identity: count for group in groups for identity, count, _ in _entries(group)}
    # Compaction moves a holder, but a holder that does not grow still has the same count.
    moved = Counter(count for identity, count, _ in before.values() if identity not in now)
    found = GrowingHolders(
        lost=sum(max(count - now.get(identity, 0), 0) for identity, count, _ in before.values())
    )
    for group in groups:
        listed = len(found.holders)
        for identity, count, length in _entries(group):
            _, old_count, old_length = before.get(identity, (None, 0, None))
            if identity not in before and moved[count]:
                moved[count] -= 1
                found.lost -= count
            elif count <= old_count:
                continue
            # A chain needs only one slot of its holder, however long it gets.
            elif group.kind != "chain" and length is not None and length <= (old_length or -1):
                found.fixed_length = length
            else:
                found.gains[identity] = count - old_count
                found.lengthened[identity] = (length or 0) - (old_length or 0)
                found.known |= {identity} & before.keys()
                found.own_keys[group.path] = group.own_key
                found.holders.append(_holder(group, identity, count, length))
        if len(found.holders) - listed == len(group.counts):
            found.unlisted += group.holders - len(group.counts)
    found.gone = moved.total()
    found.holders.sort(key=lambda holder: -found.gains[identity_of(holder)])
    return found


def counts_of(holdings: list[HolderSnapshot], identities: set[str], dumps: int) -> list[int]:
    """What these holders have together, in each dump."""
    counts = [0] * dumps
    for each in holdings:
        counts[each.dump] += sum(count for identity, count, _ in _entries(each) if identity in identities)
    return counts


def identity_of(holder: Holder) -> str:
    """The VM's holders have no address, and go by their path."""
    return holder.address or holder.path


def _entries(holding: HolderSnapshot) -> list[tuple[str, int, int | None]]:
    """Identity, count and length."""
    identities = holding.addresses or [holding.path] * len(holding.counts)
    lengths = [length if length >= 0 else None for length in holding.lengths]
    return list(zip(identities, holding.counts, lengths, strict=True))


def _holder(holding: HolderSnapshot, identity: str, count: int, length: int | None) -> Holder:
    return Holder(
        address=identity if holding.addresses else None,
        kind=holding.kind,
        path=holding.path,
        class_name=holding.class_name,
        objects=None if holding.role == "itself" else count,
        length=length,
        site=holding.site,
        probable=holding.kind.startswith(_PROBABLE),
    )
