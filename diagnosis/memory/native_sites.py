"""Which C functions hold more and more, by the profiles of `hunt --native`."""

from collections.abc import Sequence

from heapgraph.common.native_profile import NativeStack
from heapgraph.diagnosis.memory_report import NativeSite
from heapgraph.diagnosis.parameters import DEFAULTS


def growing_sites(profiles: Sequence[Sequence[NativeStack]]) -> list[NativeSite]:
    """Most growth first. What gained less than the least growth may be an accident of sampling."""
    sites: dict[tuple[str | None, str, str | int, str | None], NativeSite] = {}
    for at, stacks in enumerate(profiles):
        for stack in stacks:
            new = NativeSite(
                stack.gem,
                stack.library,
                stack.function,
                stack.offset,
                stack.line,
                [0] * len(profiles),
                [0] * len(profiles),
            )
            key = stack.gem, stack.library, stack.function or stack.offset, stack.line
            site = sites.setdefault(key, new)
            site.bytes[at] += stack.bytes
            site.blocks[at] += stack.blocks
    # From the second profile on if there are more than two, since the first interval may be warm-up.
    since = 1 if len(profiles) > 2 else 0
    gains = {key: site.bytes[-1] - site.bytes[since] for key, site in sites.items()}
    return [
        sites[key]
        for key in sorted(gains, key=lambda key: -gains[key])
        if gains[key] >= DEFAULTS.ledger_noise_bytes
    ]
