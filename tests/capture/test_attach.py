"""`--attach`: what it reaches, and what it declines and why."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest

import heapgraph
from heapgraph import CaptureError
from heapgraph.capture import processes
from heapgraph.capture.attach import errors, injection, interpreter
from support import outside
from support.commands import HEAPGRAPH
from support.live import Heap, need_namespaces, need_ptrace, ruby_process, until

HAS_AGENT = "defined?(Heapgraph)"
READ, WRITE, POLL, PPOLL = "0", "1", "7", "271"
C_FUNCTIONS = """
require "fiddle"
def c(name, *arguments)
  types = [Fiddle::TYPE_VOIDP] * arguments.size
  Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], types, Fiddle::TYPE_INT).call(*arguments)
end
"""


@pytest.fixture(autouse=True)
def _rights():
    need_ptrace()


@pytest.fixture
def declines(monkeypatch):
    """On a slow machine, the shortened time may be up before the obstacle has been met."""
    monkeypatch.setattr(injection, "SAFE_POINT_SECONDS", 0.3)

    def refusal(pid):
        with pytest.raises(CaptureError) as raised:
            attach(pid)
        return raised.value.message

    return lambda pid, words: until(lambda: words in refusal(pid))


def plain(code="", **options):
    return ruby_process(code, load="rbconfig", **options)


def attach(pid):
    return heapgraph.attach(pid, load_agent=True)


def system_call(pid):
    return Path(f"/proc/{pid}/syscall").read_text().split()[0]


def test_it_is_offered_and_never_automatic_and_the_agent_stays(cli, tmp_path):
    def ways():
        return {row["pid"]: row["via"] for row in cli.json("ps")}.get(target.pid)

    with plain("module Shop; KEPT = [+'before the attach']; end") as target:
        assert ways() == ["attach"]
        assert target.pid not in [each.pid for each in heapgraph.live_processes()]
        for command in ("capture", "watch", "hunt"):
            assert "Pass --attach" in cli(command, target.pid, status=1).stderr
        assert target.ask(HAS_AGENT) == "nil"

        cli("capture", target.pid, "--attach", "-o", tmp_path / "1.json")
        assert ways() == ["agent"]
        assert "live slots" in cli("watch", target.pid, "--count", 1, "--no-classes").stdout
        assert target.ask("Thread.list.size") == "1"
    heap = Heap(tmp_path / "1.json")
    assert heap.texts(heap.named(heap.module("Shop"))["::KEPT"]) == {"[0]": "before the attach"}


def test_a_masters_workers_are_attached_to_and_it_is_not(cli, tmp_path):
    code = """
    reader, $alive = IO.pipe
    WORKER = fork { $alive.close; $0 = "unicorn worker[#{0}]"; reader.read }
    """
    with plain(code) as master:
        worker = int(master.ask("WORKER"))
        until(lambda: heapgraph.workers(master.pid))
        cli("capture", master.pid, "--attach", "-o", tmp_path / "1.json")
        assert master.ask(HAS_AGENT) == "nil"
    assert Heap(tmp_path / "1.json").catalog.process["pid"] == worker


def test_watch_attaches(cli):
    with plain() as target:
        assert "live slots" in cli("watch", target.pid, "--attach", "--count", 1, "--no-classes").stdout


def test_memory_tells_what_proc_knows_and_more_after_an_attach(cli):
    code = "LARGE = 'x' * 60_000_000; SMALL = Array.new(20_000) { 'y' * 1000 }"
    with plain(code) as target:
        report = cli.json("memory", target.pid)
        lines = {each["line"]: each["bytes"][0] for each in report["ledger"]}
        assert report["rss_bytes"] == [pytest.approx(psutil.Process(target.pid).memory_info().rss, rel=0.03)]
        assert 60e6 < lines["other anonymous memory"] < 75e6
        assert 20e6 < lines["malloc's arenas"] < 35e6
        assert target.ask(HAS_AGENT) == "nil"
        assert "ruby slots" in [each["line"] for each in cli.json("memory", target.pid, "--attach")["ledger"]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["hunt", "--attach", "--", "ruby"], "needs a pid"),
        (["memory", "--attach"], "needs a pid"),
        (["hunt", "1", "--attach", "--via", "env"], "does not work through --via"),
        (["capture", "1", "--attach", "--via", "env"], "does not work through --via"),
    ],
)
def test_wrong_uses_are_refused(cli, arguments, words):
    assert words in cli(*arguments, status=2).stderr


@contextmanager
def container(monkeypatch, setup, prefix):
    monkeypatch.delenv("HEAPGRAPH_SOCKETS")
    with plain(setup, prefix=prefix, cwd="/") as target:
        yield target, psutil.Process(target.pid).children()[0].pid
        target.child.stdin.close()


@pytest.mark.parametrize("options", ["rw", "ro"])
def test_a_container_is_reached_from_its_host_also_if_its_tmp_is_read_only(tmp_path, monkeypatch, options):
    setup = (
        f'system("mount -t tmpfs -o {options} none /tmp && mount -t tmpfs none /dev/shm", exception: true)'
    )
    prefix = need_namespaces("--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc")
    with container(monkeypatch, setup, prefix) as (_, pid), attach(pid) as process:
        process.dump(tmp_path / "1.json")
    assert Heap(tmp_path / "1.json").catalog.process["pid"] == 1


def test_containers_that_share_a_tmp_are_not_taken_for_each_other():
    prefix = need_namespaces("--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
    with plain(prefix=prefix) as first, plain(prefix=prefix) as second:
        for target in (first, second):
            assert target.ask(f"[Process.pid, {HAS_AGENT}]") == "[1, nil]"
            attach(psutil.Process(target.pid).children()[0].pid).close()
            assert target.ask(HAS_AGENT) == '"constant"'
        for target in (first, second):
            target.child.stdin.close()


def test_root_reaches_a_container_in_which_it_is_nobody(tmp_path, monkeypatch):
    if os.geteuid():
        outside.missing("root")
    setup = 'system("mount -t tmpfs none /tmp", exception: true)'
    prefix = [outside.program("setpriv"), "--reuid=54321", "--regid=54321", "--clear-groups"]
    prefix += [*need_namespaces("--mount", "--pid", "--fork", "--kill-child")]
    with container(monkeypatch, setup, prefix) as (_, pid), attach(pid) as process:
        process.dump(tmp_path / "1.json")
    assert os.geteuid() == 0
    assert Heap(tmp_path / "1.json").catalog.process["pid"] == 1


def test_a_ruby_whose_files_an_upgrade_has_replaced_is_reached(tmp_path):
    maps = subprocess.check_output([outside.ruby(), "-e", "puts File.read('/proc/self/maps')"], text=True)
    library = next((Path(line.split()[-1]) for line in maps.splitlines() if "/libruby" in line), None)
    copy = tmp_path / (library or outside.missing("a Ruby with libruby")).name
    copy.write_bytes(library.read_bytes())
    with plain(env={"LD_PRELOAD": str(copy)}) as target:
        copy.unlink()
        assert processes.is_cruby(target.pid)
        attach(target.pid).close()


def test_a_shell_is_no_ruby_and_its_children_are_only_named(cli):
    with plain(prefix=["sh", "-c", '"$@"; true', "sh"]) as target:
        [ruby] = psutil.Process(target.pid).children()
        said = cli("hunt", target.pid, "--attach", status=1).stderr
        assert f"{target.pid} is not CRuby" in said and f"below it are: {ruby.pid}" in said
        assert target.ask(HAS_AGENT) == "nil"
        target.child.stdin.close()


def test_missing_rights_are_named_with_the_ways_to_get_them():
    without_rights = need_namespaces()
    with plain() as target:
        command = [*without_rights[:-1], *HEAPGRAPH, "capture", str(target.pid), "--attach"]
        ran = subprocess.run(command, capture_output=True, text=True)
        assert target.ask(HAS_AGENT) == "nil"
    said = " ".join(ran.stderr.split())
    assert ran.returncode == 1 and "needs the right to ptrace it, but" in said
    assert "docker exec --privileged" in said and "kubectl debug" in said


@pytest.mark.parametrize(
    ("scope", "words"), [(1, "ptrace_scope is 1, and heapgraph lacks"), (3, "until a reboot")]
)
def test_yama_is_named_where_it_is_the_obstacle(monkeypatch, tmp_path, scope, words):
    (tmp_path / "scope").write_text(f"{scope}\n")
    monkeypatch.setattr(errors, "_YAMA", tmp_path / "scope")
    monkeypatch.setattr(errors, "_CAP_SYS_PTRACE", 63)  # which nobody has
    assert words in errors.refusal(os.getpid()).message


def test_another_tracer_is_named(declines):
    seize = (
        "import ctypes, sys; print(ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), None, None)); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        plain() as target,
        subprocess.Popen([sys.executable, "-uc", seize, str(target.pid)], **pipes) as other,
    ):
        assert other.stdout.readline() == b"0\n"
        declines(target.pid, f"process {other.pid} is tracing it")
        other.communicate(b"\n")


def test_a_stopped_process_stays_stopped(declines):
    with plain() as target:
        os.kill(target.pid, signal.SIGSTOP)
        until(lambda: psutil.Process(target.pid).status() == psutil.STATUS_STOPPED)
        declines(target.pid, "it is stopped")
        until(lambda: psutil.Process(target.pid).status() == psutil.STATUS_STOPPED)
        os.kill(target.pid, signal.SIGCONT)
        assert target.ask(HAS_AGENT) == "nil"


@pytest.mark.parametrize(("size", "is_blocking"), [(5, True), (8192, True), (8192, False)])
def test_a_sysread_is_not_cut_short(version, declines, size, is_blocking):
    """Some Rubies wait in ppoll, which they start again."""
    with plain(
        f"require 'io/nonblock'; $stdin.nonblock = {str(not is_blocking).lower()}", version=version
    ) as target:
        assert target.ask(f"puts :reading; $stdin.sysread({size})") == "reading"
        if until(lambda: {system_call(target.pid)} & {READ, POLL, PPOLL}) != {PPOLL}:
            declines(target.pid, "a system call that a signal would end")
        assert target.ask("hi") == r'"hi\n"'


def test_a_long_write_is_not_cut_short(declines):
    write = 'r, w = IO.pipe; w.fcntl(4, 0); w.syswrite("x" * 1_000_000)'
    with plain() as target:
        target.tell(write)
        until(lambda: system_call(target.pid) == WRITE)
        declines(target.pid, "in the middle of a long write")
        assert system_call(target.pid) == WRITE
        target.child.kill()


def test_it_leaves_one_thread():
    count = "ObjectSpace.each_object(Thread).count { |each| each.alive? && each.name == 'heapgraph' }"
    with plain() as target:
        attach(target.pid).close()
        until(lambda: target.ask(count) == "1")


def test_a_sleep_in_c_is_waited_for():
    with plain(C_FUNCTIONS) as target:
        target.tell("results = []; results << c('usleep', 200_000) until $done; results.uniq")
        until(lambda: system_call(target.pid) in ("35", "230"))
        injection.evaluate(target.pid, b"$done = true; ''")
        assert target.child.stdout.readline() == "[0]\n"


def test_a_read_in_c_with_a_time_limit_goes_on_in_another_thread():
    """Up to Ruby 3.2 the other threads are stopped, at which Linux fails such a read."""
    code = """
    require "socket"
    require "io/nonblock"
    $reader, $writer = UNIXSocket.pair
    $reader.nonblock = false
    $reader.setsockopt(:SOCKET, :RCVTIMEO, [3600, 0].pack("qq"))
    $read = Thread.new { c("read", $reader.fileno, +"....", 4) }
    """
    with plain(C_FUNCTIONS + code) as target:
        until(lambda: READ in [system_call(thread.id) for thread in psutil.Process(target.pid).threads()])
        attach(target.pid).close()
        assert target.ask("$writer.write('news'); $read.value") == "4"


def test_a_job_that_was_given_up_does_nothing_later(declines):
    """The main thread waits in C for a lock that it holds itself, until the test clears the lock."""
    with plain(C_FUNCTIONS) as target:
        address = int(target.ask(r'$lock = Fiddle::Pointer.malloc(64); $lock[0, 64] = "\0" * 64; $lock.to_i'))
        target.tell("c('pthread_mutex_lock', $lock) + c('pthread_mutex_lock', $lock)")
        until(lambda: Path(f"/proc/{target.pid}/syscall").read_text().split()[:2] == ["202", hex(address)])
        declines(target.pid, "did not come back to Ruby")
        with Path(f"/proc/{target.pid}/mem").open("r+b", buffering=0) as memory:
            os.pwrite(memory.fileno(), bytes(64), address)
        processes.signal_thread(target.pid, target.pid, signal.SIGVTALRM)
        assert target.child.stdout.readline() == "0\n"
        assert target.ask(f"[Thread.list.size, {HAS_AGENT}]") == "[1, nil]"


@pytest.mark.extended
def test_attaches_share_one_place_of_the_job_table_and_a_full_table_is_declined(request):
    fill = "(1..40).count { |function| c('rb_postponed_job_preregister', 0, function, 0) != -1 }"
    with plain(C_FUNCTIONS, version="3.4") as fresh, plain(C_FUNCTIONS, version="3.4") as attached:
        places = int(fresh.ask(fill))
        assert [injection.evaluate(attached.pid, b"'%d'" % n) for n in range(40)] == list(map(str, range(40)))
        assert int(attached.ask(fill)) == places - 1
        request.getfixturevalue("declines")(fresh.pid, "filled its table of postponed jobs")
        assert fresh.ask(HAS_AGENT) == "nil"


def test_a_version_that_is_not_known_to_be_safe_is_declined(monkeypatch):
    monkeypatch.setattr(interpreter, "NEWEST", (2, 6))
    with (
        plain() as target,
        pytest.raises(CaptureError, match=r"runs Ruby \d\.\d\. Attaching is known to be safe"),
    ):
        attach(target.pid)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ThreadGroup::Default.freeze", "could not run a thread"),
        ("ENV['HEAPGRAPH_SOCKETS'] = '/elsewhere'", "has HEAPGRAPH_SOCKETS=/elsewhere"),
        ("ENV['HEAPGRAPH_LISTEN'] = '0'", "has HEAPGRAPH_LISTEN=0"),
        ("$LOAD_PATH.clear", "could not load the agent: LoadError"),
    ],
)
def test_a_failure_in_the_process_is_told_here_and_not_there(code, words):
    with plain(f"Thread.abort_on_exception = true; {code}") as target:
        with pytest.raises(CaptureError, match=words):
            attach(target.pid)
        assert target.ask("$!") == "nil"
        target.child.stdin.close()
        assert (target.child.wait(), target.child.stderr.read()) == (0, "")
