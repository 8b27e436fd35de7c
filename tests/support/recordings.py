"""The evidence of real runs, kept so that the model can be scored without a server. `make record` renews it."""

import json
import lzma
import os
from dataclasses import asdict, replace

from heapgraph.api.leaks.observing import follow_growth, observe
from heapgraph.common.redaction import without_keys
from heapgraph.common.survival import Survival
from heapgraph.diagnosis.growth.model import Model
from heapgraph.diagnosis.growth.observations import DumpFigures, Holding, Observations, PathHistory
from heapgraph.diagnosis.growth.verdict import worth_following
from support.heaps import DATA

FOLDER = DATA / "evidence"
KNOWN_MISSES = {"layouts": "a finite memo that gains 17 and then 15 looks like a leak under uneven traffic"}
# More is followed than the model needs, so that a lower bar can be tried on the recordings.
_GENEROUS = Model(many_objects=8, heap_share=0.0003)


def record(name, dumps, truth):
    if os.environ.get("HEAPGRAPH_RECORD"):
        seen = observe(dumps)
        write(name, seen, follow_growth(dumps, worth_following(seen, _GENEROUS))[0], truth)


def write(name, seen, survivals, truth):
    """Without values and file names, which the model does not weigh."""
    seen = replace(
        seen,
        dumps=[replace(dump, name=str(number)) for number, dump in enumerate(seen.dumps, 1)],
        paths=[replace(path, samples=[], sites=[]) for path in seen.paths],
        holdings=[replace(each, path=without_keys(each.path), site=None) for each in seen.holdings],
    )
    content = {"seen": asdict(seen), "survivals": {key: asdict(each) for key, each in survivals.items()}}
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(content | {"truth": truth}).encode()))


def names():
    return sorted(path.name.removesuffix(".json.xz") for path in FOLDER.iterdir())


def read(name):
    """The observations, the survivals and the truth."""
    content = json.loads(lzma.decompress((FOLDER / f"{name}.json.xz").read_bytes()))
    seen = content["seen"]
    observations = Observations(
        [DumpFigures(**each) for each in seen["dumps"]],
        [PathHistory(**each) for each in seen["paths"]],
        [Holding(**each) for each in seen["holdings"]],
        seen["class_counts"],
    )
    return (
        observations,
        {key: Survival(**each) for key, each in content["survivals"].items()},
        content["truth"],
    )
