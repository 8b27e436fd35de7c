"""Has a running CRuby evaluate a script on a new thread."""

import platform
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from heapgraph.capture import processes
from heapgraph.capture.agent import ProcessEndedError
from heapgraph.capture.attach import waits
from heapgraph.capture.attach.address_space import AddressSpace
from heapgraph.capture.attach.errors import WITHOUT_ATTACHING, NotNowError, refusal
from heapgraph.capture.attach.interpreter import Interpreter
from heapgraph.capture.attach.ptrace import Registers, Stop, Tracer
from heapgraph.capture.attach.signal_frame import SignalFrame
from heapgraph.capture.attach.stub import Stub
from heapgraph.common.errors import CaptureError

SAFE_POINT_SECONDS = 20.0  # a full GC, or a turn at Ruby's lock behind many busy threads, fits in this
_SCRIPT_SECONDS = 300.0  # each file that it reads costs a turn at that lock
_STANDSTILL_SECONDS = 0.5  # the longest that threads stand while another is slow to stop
_FIRST_RETRY_SECONDS, _MAX_RETRY_SECONDS = 0.02, 1.0
_FIRST_POLL_SECONDS, _MAX_POLL_SECONDS = 0.002, 0.05
_REWRITTEN_SCHEDULER = (3, 3)  # it brought postponed jobs without races, and sleeps that outlast EINTR


def evaluate(pid: int, script: bytes) -> str:
    """Returns the script's value, which must be a String. Empty if no thread could run it to its end."""
    _require_platform(pid)
    try:
        with closing(AddressSpace(pid)) as memory:
            return _Injection(Interpreter(pid, memory), script).run()
    except PermissionError:
        raise refusal(pid) from None
    except (ProcessLookupError, FileNotFoundError):
        raise ProcessEndedError(
            f"Process {pid} ended, or became another program, during the attach.", "Run: heapgraph ps"
        ) from None
    except OSError as error:  # a hardened kernel lets no tracer write to a page of code
        raise CaptureError(f"Cannot attach to process {pid}: {error.strerror}.", WITHOUT_ATTACHING) from None


class _Injection:
    def __init__(self, ruby: Interpreter, script: bytes) -> None:
        self._ruby, self._script, self._pid = ruby, script, ruby.pid
        self._stub = Stub(ruby)
        self._is_posted = False

    def run(self) -> str:
        try:
            self._start()
        finally:
            if self._is_posted:
                self._stub.withdraw()
        if not _within(_SCRIPT_SECONDS, lambda: self._stub.reply is not None):
            raise CaptureError(
                f"Process {self._pid} is still loading the agent after {_SCRIPT_SECONDS:.0f} seconds.",
                "It goes on with that. Try again later.",
            )
        return self._stub.reply or ""

    def _start(self) -> None:
        """One try may not do: Ruby 2.7 flags only the thread that ran last, and later Rubies only one fiber."""
        deadline, pause = time.monotonic() + SAFE_POINT_SECONDS, _FIRST_RETRY_SECONDS
        obstacle = no_safe_point = NotNowError(
            self._pid,
            f"its main thread did not come back to Ruby within {SAFE_POINT_SECONDS:.0f} seconds",
            "It may be paused, or in a long call of a C extension. Try again when that has ended.",
        )
        while time.monotonic() < deadline:
            try:
                if waits.is_transferring(self._pid):
                    raise NotNowError(self._pid, "its main thread is in the middle of a long write or read")
                Tracer(self._pid, deadline).run(self._ask_for_job)
                obstacle = no_safe_point
            except NotNowError as error:
                obstacle = error
            except TimeoutError:
                pass
            if _within(pause, lambda: self._is_posted and self._stub.has_started):
                return
            pause = min(2 * pause, _MAX_RETRY_SECONDS)
        raise obstacle

    def _ask_for_job(self, tracer: Tracer) -> None:
        frame = SignalFrame(tracer, self._ruby)
        tracer.deadline = min(tracer.deadline, time.monotonic() + _STANDSTILL_SECONDS)
        if not self._is_posted:
            self._stub.post(frame, self._script)
            self._is_posted = True
        if self._ruby.version < _REWRITTEN_SCHEDULER:
            # A thread that takes a job from the table while another is put in could call half of each.
            flush = self._ruby.symbol("rb_postponed_job_flush")
            if any(thread.rip in flush for thread in (frame.interrupted, *_stop_other_threads(tracer))):
                raise NotNowError(self._pid, "it is running postponed jobs")
        self._stub.register(frame)
        if self._ruby.version >= _REWRITTEN_SCHEDULER and waits.waits_on_futex(frame.interrupted):
            self._stub.wake_main_thread(frame)


def _stop_other_threads(tracer: Tracer) -> list[Registers]:
    stopped, seen = [], {tracer.pid}
    while new := {int(task.name) for task in Path(f"/proc/{tracer.pid}/task").iterdir()} - seen:
        seen |= new
        tracees = []
        for thread_id in new:
            with suppress(ProcessLookupError):
                tracees.append(tracer.interrupt(thread_id))
        for tracee in tracees:
            with suppress(ProcessLookupError):
                is_ours = tracee.wait() is Stop.INTERRUPTED
                stopped.append(waits.hide_stop(tracee) if is_ours else tracee.registers())
    return stopped


def _within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline, pause = time.monotonic() + seconds, _FIRST_POLL_SECONDS
    while not (is_met := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(1.2 * pause, _MAX_POLL_SECONDS)
    return is_met


def _require_platform(pid: int) -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise CaptureError(
            f"Attaching works only on Linux on x86-64, and this is {platform.system()} on {platform.machine()}.",
            WITHOUT_ATTACHING,
        )
    if "shstk" in (processes.status_field(pid, "x86_Thread_features") or ""):
        raise CaptureError(
            f"Process {pid} has a shadow stack, so an attach would crash it.", WITHOUT_ATTACHING
        )
