"""The evidence of real runs, kept so that the verdict can be scored without a server. `make record` renews it."""

import json
import lzma
import os
import re
from dataclasses import asdict, replace

from heapgraph.api.leaks.gathering import gather
from heapgraph.api.leaks.observing import follow_growth
from heapgraph.api.timelines import timeline_of
from heapgraph.common.memory_figures import MemoryFigures
from heapgraph.common.redaction import without_keys
from heapgraph.common.survival import Survival
from heapgraph.common.timeline import Timeline
from heapgraph.diagnosis.evidence import Intake, ProcessEvidence
from heapgraph.diagnosis.growth.observations import DumpFigures, HolderSnapshot, Observations, PathHistory
from heapgraph.diagnosis.memory.causes import ProcessMemory
from heapgraph.diagnosis.parameters import Parameters
from heapgraph.diagnosis.verdict import needing_survival
from support.heaps import DATA

FOLDER = DATA / "evidence"
HUNTS = DATA / "hunts"
# More is followed than the verdict needs, so that a lower bar can be tried on the recordings.
_GENEROUS = Parameters(many_objects=8, heap_share=0.0003)
_FOLDERS = re.compile(r'(?<=["\s])/[^"\s]*/(?=[^/"\s]+/[^/"\s]+)')


def record(name, dumps, truth, folder=FOLDER):
    if os.environ.get("HEAPGRAPH_RENEW_EVIDENCE"):
        gathered = gather(dumps, timeline_of(dumps))
        evidence = gathered.evidence
        survivals = {}
        if len(gathered.dumps) > 1:
            survivals, _ = follow_growth(gathered.dumps, needing_survival(evidence.heap, _GENEROUS))
        write(name, replace(evidence, survivals=survivals), truth, folder)


def write(name, evidence, truth, folder=FOLDER):
    """Without values and folders, which the verdict does not weigh."""
    seen = evidence.heap
    seen = replace(
        seen,
        dumps=[replace(dump, name=str(number)) for number, dump in enumerate(seen.dumps, 1)],
        paths=[replace(path, samples=[], sites=[]) for path in seen.paths],
        holdings=[replace(each, path=without_keys(each.path), site=None) for each in seen.holdings],
    )
    memory = evidence.memory and {
        "figures": [each.known() for each in evidence.memory.figures],
        **{key: getattr(evidence.memory, key) for key in ("work", "times", "threads")},
    }
    content = {
        "seen": asdict(seen),
        "survivals": {key: asdict(each) for key, each in evidence.survivals.items()},
        "no_identity": evidence.no_identity,
        "intakes": evidence.intakes,
        "memory": memory,
        "timeline": json.loads(_FOLDERS.sub("/", json.dumps(evidence.timeline.records))),
        "truth": truth,
    }
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.json.xz").write_bytes(lzma.compress(json.dumps(content).encode()))


def names(folder=FOLDER):
    return sorted(path.name.removesuffix(".json.xz") for path in folder.glob("*.json.xz"))


def read(name, folder=FOLDER):
    """The evidence and the truth."""
    content = json.loads(lzma.decompress((folder / f"{name}.json.xz").read_bytes()))
    seen, memory = content["seen"], content.get("memory")
    evidence = ProcessEvidence(
        Observations(
            [DumpFigures(**each) for each in seen["dumps"]],
            [PathHistory(**each) for each in seen["paths"]],
            [HolderSnapshot(**each) for each in seen["holdings"]],
            seen["class_counts"],
        ),
        {key: Survival(**each) for key, each in content["survivals"].items()},
        content.get("no_identity"),
        {key: tuple(Intake(*each) for each in pair) for key, pair in content.get("intakes", {}).items()},
        memory=memory
        and ProcessMemory(**memory | {"figures": [MemoryFigures(**each) for each in memory["figures"]]}),
        timeline=Timeline.of(content.get("timeline", [])),
    )
    return evidence, content["truth"]
