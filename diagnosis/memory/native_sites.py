"""Which C code holds more and more, and for which Ruby line, by the profiles of `hunt --native`."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from heapgraph.common.frames import Stack, own_place, place_of
from heapgraph.common.native_profile import SAMPLING_BYTES, NativeProfile, NativeStack
from heapgraph.diagnosis.memory.native_advice import advice_on
from heapgraph.diagnosis.memory_report import NativeFix, NativeSite
from heapgraph.diagnosis.parameters import Parameters, is_most
from heapgraph.diagnosis.trend import differences

# Ruby's functions that make the contents of objects.
_FOR_OBJECTS = re.compile(r"^(rb_)?((enc_|utf8_|usascii_)?str|ary|hash|obj|class|ivar|iseq|gc)_|newobj|heap_")
_SAMPLING_ERROR = 1.5  # an estimate from a dozen samples is seldom this many times too high
_MAX_STACKS = 10


class Growths(NamedTuple):
    """What the ledger and the dumps show over the same time."""

    native: int  # the bytes that native memory gained
    is_level: bool  # that gain may be noise
    ruby: int  # the bytes that Ruby's objects, its heap, its stacks and its JIT gained
    leaked_at: Collection[str]  # the lines that make Ruby objects which leak


@dataclass(frozen=True, eq=False)
class _Group:
    """Stacks that are judged together."""

    stacks: list[list[NativeStack]]  # in each profile
    began: float
    ended: float

    @property
    def middle(self) -> float:
        return (self.began + self.ended) / 2

    @property
    def sizes(self) -> list[int]:
        return [sum(stack.bytes for stack in each) for each in self.stacks]

    @property
    def gain(self) -> int:
        return self.sizes[-1] - self.sizes[0]

    def kept(self, stack: NativeStack) -> tuple[list[int], list[int]]:
        """The sizes of its samples from the first half of the time, and from the second."""
        new = [each for each in stack.samples if each.time >= self.began]
        early = [each.bytes for each in new if each.time < self.middle]
        return early, [each.bytes for each in new if each.time >= self.middle]

    def is_steady(self, parameters: Parameters) -> bool:
        """Whether it went on allocating blocks that stay, and not in place of older ones as a cache does."""
        kept = [self.kept(stack) for stack in self.stacks[-1]]
        halves = [[size for each in kept for size in each[half]] for half in (0, 1)]
        new = sum(map(sum, halves))
        return (
            self.gain >= parameters.min_native_samples * SAMPLING_BYTES
            and is_most(self.gain, new)
            and all(len(half) > 1 and sum(half) >= parameters.native_half_share * new for half in halves)
            and not self._has_stopped(parameters)
        )

    def _has_stopped(self, parameters: Parameters) -> bool:
        """As a cache does once it is full. A job that runs now and then has paused as long before."""
        times = sorted(
            each.time for stack in self.stacks[-1] for each in stack.samples if each.time >= self.began
        )
        longest = max(after - before for before, after in pairwise([self.began, *times]))
        return self.ended - times[-1] > max(
            2 * longest, parameters.native_pause_share * (self.ended - self.began)
        )

    def leaders(self) -> list[tuple[NativeStack, int]]:
        """The stacks that leak, and their bytes. A healthy caller has recent blocks too, so the early ones count."""
        last = self.stacks[-1]
        early = [(stack, sum(self.kept(stack)[0])) for stack in last]
        new = [(stack, sum(map(sum, self.kept(stack)))) for stack in last]
        for weights in (early, new):
            if found := [each for each in weights if each[1]]:
                return found
        return [(stack, stack.bytes) for stack in last]


def growing_sites(
    profiles: Sequence[NativeProfile], growths: Growths, parameters: Parameters
) -> list[NativeSite]:
    """Most recent growth first. A line is certain if its own samples show a leak, and otherwise only inferred."""
    if len(profiles) < 2:
        return []
    began, ended = profiles[0].time or 0, profiles[-1].time or 0

    def grouped(
        stacks: Iterable[Iterable[NativeStack]], key: Callable[[NativeStack], Hashable]
    ) -> list[_Group]:
        groups: dict[Hashable, list[list[NativeStack]]] = {}
        for at, each in enumerate(stacks):
            for stack in each:
                groups.setdefault(key(stack), [[] for _ in profiles])[at].append(stack)
        return [_Group(each, began, ended) for each in groups.values()]

    lines = grouped((each.stacks for each in profiles), lambda s: (_callee(s), own_place(s.ruby_frames)))
    certain = [each for each in lines if each.is_steady(parameters) and not _may_be_objects(each, growths)]
    rest = [each for each in lines if each not in certain]
    inferred = []
    if not certain or not is_most(sum(each.gain for each in certain), growths.native):
        # Many lines may call one method, each too seldom to have samples enough.
        callees = grouped(
            ([s for each in rest for s in each.stacks[at]] for at in range(len(profiles))), _callee
        )
        rising = [each for each in callees if _is_rising(each, growths, parameters)]
        inferred = [each for each in rising if not _may_be_objects(each, growths)]
        if not growths.is_level and not certain and not inferred:
            inferred = [each for each in rising if not _is_for_objects(each, growths)]
    found = sorted(
        [*((each, False) for each in certain), *((each, True) for each in inferred)], key=_by_latest_gain
    )
    leads = [_lead(group) for group, _ in found]
    return [
        _site(group, lead, is_inferred, advice_on(lead, _makes_kept_objects(lead, growths), beside=leads))
        for (group, is_inferred), lead in zip(found, leads, strict=True)
        if group.gain >= parameters.minor_share * found[0][0].gain
    ]


def _by_latest_gain(found: tuple[_Group, bool]) -> int:
    return -differences(found[0].sizes)[-1]


def _callee(stack: NativeStack) -> Hashable:
    """One leaked thing, such as a parsed document, has blocks from many C functions, but from one Ruby method."""
    return stack.gem, stack.method or (stack.library, stack.function or stack.offset, stack.line)


def _is_rising(group: _Group, growths: Growths, parameters: Parameters) -> bool:
    """The first interval does not count, if there are others, since it may be warm-up."""
    steps = differences(group.sizes)
    later = steps[1:] or steps
    explains_it = not growths.is_level and is_most(group.gain, growths.native)
    return group.gain > 0 and min(later) >= 0 and (explains_it or sum(later) >= parameters.ledger_noise_bytes)


def _may_be_objects(group: _Group, growths: Growths) -> bool:
    """What Ruby allocates for itself is native only where its objects have gained too little to own it."""
    leaders = group.leaders()
    from_ruby = sum(size for stack, size in leaders if stack.is_from_ruby)
    is_rubys = is_most(from_ruby, sum(size for _, size in leaders))
    return is_rubys and not (
        is_most(growths.native, group.gain) and group.gain > _SAMPLING_ERROR * growths.ruby
    )


def _is_for_objects(group: _Group, growths: Growths) -> bool:
    lead = _lead(group)
    return _makes_kept_objects(lead, growths) or bool(_FOR_OBJECTS.search(lead.function or ""))


def _makes_kept_objects(stack: NativeStack, growths: Growths) -> bool:
    return any(place_of(frame) in growths.leaked_at for frame in stack.ruby_frames[:1])


def _lead(group: _Group) -> NativeStack:
    """A stack of the line that keeps most, and there of the C function that does."""
    leaders = group.leaders()
    keys: list[Callable[[NativeStack], Hashable]] = [
        lambda stack: own_place(stack.ruby_frames),
        lambda stack: (stack.library, stack.function, stack.line),
    ]
    for key in keys:
        sizes = Counter[Hashable]()
        for stack, size in leaders:
            sizes[key(stack)] += size
        [(largest, _)] = sizes.most_common(1)
        leaders = [each for each in leaders if key(each[0]) == largest]
    return max(leaders, key=lambda each: each[1])[0]


def _site(group: _Group, lead: NativeStack, is_inferred: bool, advice: tuple[NativeFix, str]) -> NativeSite:
    samples = Counter[tuple[str, ...]]()
    for stack, _ in group.leaders():
        if stack.ruby_frames:
            samples[tuple(stack.ruby_frames)] += sum(map(len, group.kept(stack)))
    return NativeSite(
        lead.gem,
        lead.library,
        lead.function,
        lead.offset,
        lead.line,
        group.sizes,
        [sum(stack.blocks for stack in each) for each in group.stacks],
        lead.method,
        own_place(lead.ruby_frames),
        [Stack(count, list(frames)) for frames, count in samples.most_common(_MAX_STACKS)],
        is_inferred,
        *advice,
    )
