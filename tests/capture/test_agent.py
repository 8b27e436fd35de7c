import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import psutil
import pytest

from heapgraph import CaptureError, UsageError
from heapgraph.api.live import Watcher, agent_path, attach, live_processes, take_dumps
from heapgraph.capture import agent
from support import outside
from support.live import STALLING, Heap, need_namespaces, ruby_process, until


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


@contextmanager
def once_half_written(folder, action):
    def wait_and_act():
        until(lambda: any(path.stat().st_size for path in folder.glob(".*.part")))
        action()

    thread = threading.Thread(target=wait_and_act)
    thread.start()
    yield
    thread.join()


def test_dumps_are_private_numbered_and_never_overwritten(tmp_path):
    with ruby_process() as target, attach(target.pid) as process:
        take_dumps(process, tmp_path, count=2, every=0)
        [third] = take_dumps(process, tmp_path)
        with pytest.raises(UsageError, match="do not fit in the one file"):
            take_dumps(process, tmp_path / "one.json", count=2)
        assert psutil.Process(target.pid).children() == []
    assert (third.file.name, third.names.name, third.via) == ("3.json", "3.json.names", "agent")
    assert files_in(tmp_path) == [
        f"{number}.json{suffix}" for number in (1, 2, 3) for suffix in ("", ".names")
    ]
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_one_ruby_call_writes_a_dump(version, tmp_path, sockets):
    with ruby_process(
        "module Keep; IT = +'it'; end", version=version, env={"HEAPGRAPH_LISTEN": "0"}
    ) as target:
        target.ask(f'Heapgraph.dump("{tmp_path}/heap.json")')
        assert target.ask(f'Heapgraph.dump("{tmp_path}/no/heap.json") rescue $!.class') == "Errno::ENOENT"
        assert target.ask("[Thread.list.size, GC.enable]") == "[1, false]"
        assert files_in(sockets) == []
    assert {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {
        "heap.json": 0o600,
        "heap.json.names": 0o600,
    }
    heap = Heap(tmp_path / "heap.json")
    assert heap.texts(heap.module("Keep")) == {"::IT": "it"}


@pytest.mark.parametrize("fork", [True, False])
def test_a_dump_names_what_a_thread_has_in_a_local_variable(version, fork, tmp_path):
    code = """
    class Held; end
    class Job
      def hold(started); held = [Held.new, Held.new, Held.new]; started << 1; pause(+"other"); held; end
      def pause(text); sleep; end
    end
    Queue.new.then { |started| Thread.new { Job.new.hold(started) }; started.pop }
    sleep 0.05
    """
    with ruby_process(code, version=version) as target, attach(target.pid) as process:
        process.dump(tmp_path / "1.json", fork=fork)
    heap = Heap(tmp_path / "1.json")
    assert len(heap.reachable() & set(heap.instances("Held").tolist())) == 3
    [thread] = [named for row in heap.instances("Thread") if "Job#hold" in str(named := heap.named(row))]
    assert heap.values[thread["(local of Job#pause, in the thread of -e:7)"]] == "other"
    assert "(local of Job#hold, in the thread of -e:7)" in thread


@pytest.mark.parametrize("start", ["fork { sleep }", "fork || sleep", "Process.fork { sleep }", "daemon"])
def test_it_follows_forks(version, start):
    with ruby_process(version=version) as target:
        if start == "daemon":
            target.tell("fork { Process.daemon(true, true); p $$; sleep }; Process.wait; 0")
            child = max(int(target.child.stdout.readline()) for _ in range(2))
        else:
            child = int(target.ask(start))
        try:
            until(
                lambda: (
                    {child, target.pid} <= {info.pid for info in live_processes() if info.via == ["agent"]}
                )
            )
            with attach(child) as process:
                assert process.stats().live_slots > 0
        finally:
            os.kill(child, signal.SIGKILL)


def test_the_application_does_not_notice_a_dump(version, tmp_path):
    code = f"""
    Thread.abort_on_exception = true
    at_exit {{ File.write("{tmp_path}/exited-#{{$$}}", "") }}
    Process.singleton_class.prepend(Module.new do
      define_method(Process.respond_to?(:_fork) ? :_fork : :fork) {{ $hooked = true; super() }}
    end)
    srand 1
    """
    with ruby_process(code, version=version) as target, attach(target.pid) as process:
        process.dump(tmp_path / "dumps" / "1.json")
        process.dump(tmp_path / "dumps" / "2.json", fork=False)
        assert (
            target.ask("[$hooked, GC.enable, $VERBOSE, rand == Random.new(1).rand]")
            == "[nil, false, false, true]"
        )
        assert (
            target.ask("(ObjectSpace.each_object(Thread).to_a - [Thread.current]).each(&:join).size") == "2"
        )
        assert files_in(tmp_path) == ["dumps"]


def test_a_client_that_hangs_up_raises_no_sigpipe(version, sockets):
    with (
        ruby_process("trap('PIPE', 'SYSTEM_DEFAULT')", version=version) as target,
        socket.socket(socket.AF_UNIX) as client,
    ):
        client.connect(str(sockets / f"{target.pid}.sock"))
        client.recv(1000)
        client.shutdown(socket.SHUT_RD)
        client.sendall(b"stats\n")
        assert target.ask("sleep 0.01 until ObjectSpace.each_object(Thread).count(&:alive?) == 2") == "nil"


def test_the_forked_copy_holds_nothing_open_and_leaves_gc_settings_alone(version, tmp_path):
    def close_and_disable():
        try:
            answers.append(target.ask("GC.disable; W.close; R.read_nonblock(1, exception: false)"))
        finally:
            psutil.Process(target.pid).children()[0].kill()

    answers = []
    with ruby_process(f"R, W = IO.pipe{STALLING}", version=version) as target, attach(target.pid) as process:
        with once_half_written(tmp_path, close_and_disable), pytest.raises(CaptureError):
            process.dump(tmp_path / "1.json")
        assert (answers, target.ask("GC.enable")) == (["nil"], "true")


def test_a_child_forked_in_the_middle_of_a_dump_collects_garbage(version, tmp_path):
    code = """
    def ObjectSpace.dump_all(output:)
      $child = Process.wait2(fork { exit!(GC.enable ? 1 : 0) }).last.exitstatus
      +""
    end
    """
    with ruby_process(code, version=version) as target:
        assert target.ask(f'Heapgraph.dump("{tmp_path}/1.json", fork: false); $child') == "0"


def test_a_child_forked_with_interrupts_deferred_can_exit(version):
    with ruby_process(version=version) as target:
        child = psutil.Process(int(target.ask("Thread.handle_interrupt(Object => :never) { fork } || exit")))
        try:
            until(lambda: child.status() == psutil.STATUS_ZOMBIE)
        finally:
            child.kill()


def test_a_frozen_clock_does_not_date_the_dump(tmp_path):
    with ruby_process("def Time.now; at(0); end") as target:
        target.ask(f'Heapgraph.dump("{tmp_path}/1.json")')
    assert Heap(tmp_path / "1.json").catalog.process["time"] > "2000"


def test_an_empty_socket_variable_counts_as_unset(monkeypatch, tmp_path):
    monkeypatch.setenv("HEAPGRAPH_SOCKETS", "")
    with ruby_process(cwd=tmp_path) as target, attach(target.pid) as process:
        assert (process.via, files_in(tmp_path)) == ("agent", [])


def test_classes_are_not_miscounted_once_a_ractor_has_started():
    with (
        ruby_process("Ractor.new { sleep }") as target,
        attach(target.pid) as process,
        pytest.raises(CaptureError, match="only shareable objects"),
    ):
        process.class_counts()


def test_it_loads_no_gem_and_leaves_nothing_behind(version, sockets):
    def loaded(*options):
        command = [outside.ruby(version), "-w", *options, "-e", "p Gem.loaded_specs.keys.sort; exit 7"]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stdout, done.stderr

    assert loaded("-r", agent_path()) == loaded()
    assert files_in(sockets) == []


def test_bad_clients_reach_neither_eval_nor_the_application(sockets):
    with ruby_process("Thread.abort_on_exception = true") as target:
        for request in (b"eval exit!\n", b"\xff\xfe\n", b"\n", b"x" * (1 << 20), b"dump fork\nno descriptor"):
            with socket.socket(socket.AF_UNIX) as client, client.makefile("rb") as replies:
                client.connect(str(sockets / f"{target.pid}.sock"))
                replies.readline()
                client.sendall(request)
                assert list(json.loads(replies.readline().decode(errors="replace"))) in (["error"], [])
        with attach(target.pid) as process:
            assert process.stats().gc_runs >= 0
        target.child.stdin.close()
        assert (target.child.wait(), target.child.stderr.read()) == (0, "")


def test_a_socket_folder_that_others_can_enter_is_refused_by_both_sides(sockets):
    with ruby_process() as early:
        sockets.chmod(0o755)
        with pytest.raises(CaptureError, match="neither heapgraph's agent nor rbtrace"):
            attach(early.pid)
    with ruby_process() as late:
        assert "must be a folder of this user with mode 0700" in late.child.stderr.readline()
        assert late.ask("1 + 1") == "2"


def test_a_stale_socket_is_explained(sockets):
    with ruby_process() as target:
        assert target.ask('exec "sh", "-c", "echo replaced; exec cat"') == "replaced"
        assert (sockets / f"{target.pid}.sock").exists()
        assert target.pid not in [info.pid for info in live_processes()]
        with pytest.raises(CaptureError, match="That socket is stale"):
            attach(target.pid)
    with pytest.raises(CaptureError, match=f"There is no process {target.pid}"):
        attach(target.pid)


def test_the_next_agent_removes_the_sockets_of_killed_processes(sockets):
    with ruby_process() as living:
        with ruby_process() as killed:
            killed.child.kill()
        assert f"{killed.pid}.sock" in files_in(sockets)
        with ruby_process() as new:
            assert set(files_in(sockets)) == {f"{living.pid}.sock", f"{new.pid}.sock"}


def test_a_process_whose_root_is_closed_to_us_has_no_socket(monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.delenv("HEAPGRAPH_SOCKETS")
    monkeypatch.setattr("pathlib.Path.glob", refuse)
    assert agent.socket_of(psutil.Process()) is None


def test_a_stopped_process_is_given_up_on(monkeypatch):
    monkeypatch.setattr(agent, "GREETING_SECONDS", 0.3)
    with ruby_process() as target:
        target.child.send_signal(signal.SIGSTOP)
        until(lambda: psutil.Process(target.pid).status() == psutil.STATUS_STOPPED)
        with pytest.raises(CaptureError, match="was silent"):
            attach(target.pid)
        target.child.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("fork", [True, False])
def test_a_target_that_dies_mid_dump_leaves_no_file(fork, tmp_path):
    copies = []

    def kill():
        copies.extend(psutil.Process(target.pid).children())
        target.child.kill()

    with (
        ruby_process(STALLING) as target,
        attach(target.pid) as process,
        once_half_written(tmp_path, kill),
        pytest.raises(CaptureError, match="ended or hung up during the dump, so no file was written"),
    ):
        process.dump(tmp_path / "1.json", fork=fork)
    for copy in copies:
        copy.kill()
    assert files_in(tmp_path) == []


def test_a_forked_copy_that_is_killed_leaves_no_file_and_a_working_target(tmp_path):
    with ruby_process(STALLING) as target, attach(target.pid) as process:
        with (
            once_half_written(tmp_path, lambda: psutil.Process(target.pid).children()[0].kill()),
            pytest.raises(CaptureError, match="the forked copy died"),
        ):
            process.dump(tmp_path / "1.json")
        assert process.stats().live_slots > 0
    assert files_in(tmp_path) == []


def test_an_interrupted_dump_ends_the_copy_and_blocks_a_second_one_meanwhile(tmp_path):
    def interrupt():
        try:
            with attach(target.pid) as second:
                second.dump(tmp_path / "2.json")
        except CaptureError as error:
            refusals.append(error.message)
        finally:
            signal.raise_signal(signal.SIGINT)

    refusals = []
    with ruby_process(STALLING) as target:
        with (
            attach(target.pid) as process,
            once_half_written(tmp_path, interrupt),
            pytest.raises(KeyboardInterrupt),
        ):
            process.dump(tmp_path / "1.json")
        until(lambda: not psutil.Process(target.pid).children(), seconds=30)
    assert "another dump is being written" in refusals[0]
    assert files_in(tmp_path) == []


def test_a_disk_that_fills_after_the_check_leaves_no_file_and_a_working_target(version, tmp_path):
    client = """
import os, shutil, sys
shutil.disk_usage = lambda path: (1 << 40, 0, 1 << 40)
from heapgraph.api.live import attach, take_dumps
from heapgraph import CaptureError
for fork in True, False:
    try:
        take_dumps(attach(sys.argv[1]), sys.argv[2], fork=fork)
    except CaptureError as error:
        print(error, os.listdir(sys.argv[2]))
"""
    small_disk = [
        *need_namespaces("--mount"),
        "sh",
        "-c",
        'mount -t tmpfs -o size=1m none "$0" && exec "$@"',
        tmp_path,
    ]
    with ruby_process(version=version) as target:
        command = [*small_disk, sys.executable, "-c", client, str(target.pid), tmp_path]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert target.ask("GC.enable") == "false"
    assert said.count("1.json: No space left on device. No file was left. []\n") == 2


def test_a_process_in_a_container_is_reached_from_outside(tmp_path, monkeypatch):
    monkeypatch.delenv("HEAPGRAPH_SOCKETS")
    contained = need_namespaces("--mount", "--pid", "--fork", "--kill-child")
    # The agent is read first, since the checkout itself may lie under /tmp.
    code = f"""
    source = File.read("{agent_path()}")
    system("mount -t tmpfs none /tmp", exception: true)
    eval(source, binding, "agent.rb")
    """
    with ruby_process(code, load="objspace", prefix=contained) as target:
        [inside] = psutil.Process(target.pid).children()
        with attach(inside.pid) as process:
            process.dump(tmp_path / "1.json")
        target.child.stdin.close()
    assert Heap(tmp_path / "1.json").catalog.process["pid"] == 1


def test_tracing_starts_and_stops_and_spares_the_applications_own(version, tmp_path):
    site = "ObjectSpace.allocation_generation(Object.new) && 1"
    with ruby_process(version=version) as target, attach(target.pid) as process:
        assert not process.stats().tracing
        for on in (True, True, False, False):
            process.trace_allocations(on)
            assert (process.stats().tracing, target.ask(site)) == (on, "1" if on else "nil")
        take_dumps(process, tmp_path, trace=True)
        assert not process.stats().tracing
        target.ask("ObjectSpace.trace_object_allocations_start")
        take_dumps(process, tmp_path, trace=True)
        assert target.ask(site) == "1"


def test_watching_finds_the_class_that_grows_and_ignores_garbage(version, monkeypatch):
    monkeypatch.setattr("heapgraph.capture.watching._COUNTING_SHARE", 1)
    with (
        ruby_process("class Kept; end; class Junk; end; KEPT = []", version=version) as target,
        attach(target.pid) as process,
    ):
        watcher = Watcher(process, count_every=0)
        first = watcher.sample()
        for _ in range(2):
            target.ask("5000.times { KEPT << Kept.new; Junk.new }")
            last = watcher.sample()
        process.collect_garbage()
        assert process.stats().major_gc_runs > last.major_gc_runs
    assert first.classes == []
    assert (last.classes[0].name, last.classes[0].growth, last.classes[0].trend) == (
        "Kept",
        10_000,
        [0, 5000, 10_000],
    )
    assert all(growing.growth < 10 for growing in last.classes if growing.name == "Junk")
    assert last.live_slots > first.live_slots + 9000
    assert last.rss_bytes > 1 << 20
