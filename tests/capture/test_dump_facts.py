"""What the reader learns from the agent, and of the agent."""

import shutil

import pytest

from heapgraph import agent_path, attach
from heapgraph.common.origins import APPLICATION, gem_of
from heapgraph.loader.analysis.naming import Namer
from heapgraph.loader.analysis.stages import analyse
from heapgraph.loader.heap.limits import limits_beside
from heapgraph.loader.heap.tables import Trait
from support import outside
from support.live import Heap, ruby_process

TRACED = {"HEAPGRAPH_TRACE": "1"}
SPARSE = "class Item; end; KEPT = Array.new(100_000) { Item.new }.select.with_index { |_, at| at % 10 == 0 }"


@pytest.mark.parametrize("fork", [True, False])
def test_the_agent_owns_nothing_of_the_applications_and_is_not_the_application(version, fork, tmp_path):
    code = """
    class Step; end
    class Worker < Thread; end
    done = Queue.new
    Worker.new { Thread.current[:trail] = Array.new(50) { Step.new }; done << 1; sleep }
    done.pop
    """
    copy = shutil.copy(agent_path(), tmp_path / "initializer.rb")
    with (
        ruby_process(code, load=str(copy), version=version, env=TRACED) as target,
        attach(target.pid) as process,
    ):
        process.dump(tmp_path / "1.json", fork=fork)
    heap = Heap(tmp_path / "1.json")
    namer = Namer(heap.tables, analyse(heap.tables)[0])
    path = namer.path(heap.instances("Step")[0])
    assert path.startswith("(VM)") and "Worker" in path and "Thread" not in path and "Heapgraph" not in path
    files = {site.file for site in heap.catalog.sites}
    assert {file for file in files if gem_of(file) == APPLICATION} <= {"-e", outside.ruby(version)}
    assert "heapgraph" in map(gem_of, files)
    sessions = heap.instances("Heapgraph::Session")
    assert (heap.traits[sessions] & Trait.BOOKKEEPING.value).all() and not heap.tables.used_bytes[
        sessions
    ].any()
    assert not (heap.traits[heap.instances("Step")] & Trait.BOOKKEEPING.value).any()
    assert (heap.catalog.sites_doubtful, heap.catalog.warnings) == (False, [])


def test_the_thread_that_calls_for_a_dump_does_not_own_the_others(version, tmp_path):
    code = "class Sleeper < Thread; end; def start; 20.times { Sleeper.new { sleep } }; end; start; sleep 0.1"
    with ruby_process(code, version=version) as target:
        target.ask(f'Heapgraph.dump("{tmp_path}/1.json")')
    heap = Heap(tmp_path / "1.json")
    namer = Namer(heap.tables, analyse(heap.tables)[0])
    runner = "(VM)" if version == "2.7" else "(VM) → Ractor"
    assert {namer.path(row) for row in heap.instances("Sleeper")} == {f"{runner} → Sleeper"}


def test_sites_that_compaction_lost_are_reported(version, tmp_path):
    with ruby_process(f"{SPARSE}; GC.compact", version=version, env=TRACED) as target:
        target.ask(f'Heapgraph.dump("{tmp_path}/1.json")')
    named = Heap(tmp_path / "1.json")
    are_lost = bool((named.tables.site[named.instances("Item")] < 0).any())
    assert named.catalog.sites_doubtful == are_lost == (version not in ("3.4", "4.0"))
    assert any("was compacted" in each for each in named.catalog.warnings) == are_lost


def test_a_plain_dump_shows_that_tracing_had_a_gap(version, graph, tmp_path):
    code = (
        "ObjectSpace.trace_object_allocations { eval('class Item; end') }; KEPT = Array.new(500) { Item.new }"
    )
    with ruby_process(code, load="objspace", version=version) as target:
        target.ask(f'File.write("{tmp_path}/gap.json", ObjectSpace.dump_all(output: :string))')
    dump = graph.dump(tmp_path / "gap.json")
    assert dump.info.sites_doubtful is True
    assert any("500 objects have no allocation site" in each for each in graph.leaks(dump).warnings)


@pytest.mark.extended
@pytest.mark.parametrize(("ruby", "doubtful"), [("3.4", True), ("4.0", False)])
def test_the_applications_own_tracing_beside_a_ractor_is_doubted(ruby, doubtful, tmp_path):
    code = f"ObjectSpace.trace_object_allocations_start; RACTOR = Ractor.new {{ 1 }}; sleep 0.2; {SPARSE}"
    with ruby_process(code, version=ruby) as target:
        target.ask(f'Heapgraph.dump("{tmp_path}/1.json")')
    assert Heap(tmp_path / "1.json").catalog.sites_doubtful == doubtful
    (tmp_path / "1.json.names").unlink()
    assert Heap(tmp_path / "1.json").catalog.sites_doubtful == doubtful


def test_bounds_are_recorded_and_other_integers_are_not(version, tmp_path):
    code = """
    class Lru
      DEFAULT_LIMIT = 50
      PIN = 918_273_645
      def initialize; @max_size, @pin, @capital, @min_size, @entries = 1000, 918_273_645, 918_273_645, 0, {}; end
    end
    class Card; def initialize; @limit, @name = 918_273_645, +"gold"; end; end
    module Recent; @@keep = 7; @capacity = 9; @all = []; end
    KEPT = [Lru.new, Card.new]
    """
    with ruby_process(code, version=version) as target:
        target.ask(f'Heapgraph.dump("{tmp_path}/1.json")')
    heap = Heap(tmp_path / "1.json")
    assert limits_beside(heap.tables, heap.instances("Lru")[0]) == {"@max_size": 1000, "::DEFAULT_LIMIT": 50}
    assert limits_beside(heap.tables, heap.module("Recent")) == {"@@keep": 7, "@capacity": 9}
    assert (918_273_645 * 2 + 1).to_bytes(8, "little") not in (tmp_path / "1.json.names").read_bytes()
    (tmp_path / "1.json.names").unlink()
    plain = Heap(tmp_path / "1.json")
    assert limits_beside(plain.tables, plain.instances("Lru")[0]) == {}


def test_the_work_between_dumps_is_recorded(graph, tmp_path):
    with ruby_process() as target, attach(target.pid) as process:
        process.dump(tmp_path / "rested.json")
        target.ask("100_000.times { Object.new }; 3.times { GC.start }")
        process.dump(tmp_path / "worked.json")
    before, after = (graph.dump(tmp_path / f"{name}.json").info for name in ("rested", "worked"))
    assert 98_000 <= after.allocated_objects - before.allocated_objects < 105_000
    assert after.gc_count - before.gc_count >= 4
