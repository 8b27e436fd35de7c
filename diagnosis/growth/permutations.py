"""Looks for an order of the dumps in which something would grow steadily."""

from collections import Counter

from heapgraph.diagnosis.growth.observations import Observations, differences
from heapgraph.diagnosis.parameters import Parameters


def rising_orders(seen: Observations, parameters: Parameters) -> list[tuple[int, ...]]:
    """As positions of the dumps, and by the bytes that would rise so. The given order is not among them."""
    gained: Counter[tuple[int, ...]] = Counter()
    for path in seen.paths:
        for amounts in (path.counts, path.largest):
            order = _rising(amounts)
            steps = differences(sorted(amounts))
            if min(steps) > 0 and steps[-1] >= parameters.steady_pace * steps[-2]:
                gained[order] += max(path.own_bytes) - min(path.own_bytes)
    # A path that the last dump lacks is not among those seen, but shows in the total.
    orders = [order for order, _ in gained.most_common()] + [
        _rising([dump.used_bytes for dump in seen.dumps])
    ]
    return [order for order in dict.fromkeys(orders) if list(order) != sorted(order)]


def _rising(amounts: list[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(amounts)), key=amounts.__getitem__))
