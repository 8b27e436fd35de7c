"""The CRuby in another process: its version, its functions, and whether it can be attached to."""

import re
from pathlib import Path

from heapgraph.capture import processes
from heapgraph.capture.attach.address_space import AddressSpace, LoadedObject
from heapgraph.capture.attach.errors import WITHOUT_ATTACHING, NotNowError
from heapgraph.capture.attach.ptrace import Registers
from heapgraph.common.errors import CaptureError
from heapgraph.common.process_stat import process_stat

OLDEST, NEWEST = (2, 7), (4, 0)
_C_LIBRARY = re.compile(r"/(libc[.-]|ld-musl)[^/]*$")
_OUTER_STACK_BYTES = 4 << 10  # has the frames of `main` and of what it calls
_SHUTDOWN_STACK_BYTES = 16 << 10  # the stack is shallow by then
_LEFT_STACK_BYTES = 1 << 10  # below the stack pointer, where calls that have just returned still show


class NotRubyError(CaptureError):
    """The process runs no CRuby."""


class Interpreter:
    def __init__(self, pid: int, memory: AddressSpace) -> None:
        self.pid, self.memory = pid, memory
        program = str(Path(f"/proc/{pid}/exe").readlink())
        starts = [each for each in memory.mappings if each.path and not each.offset]
        objects = (
            LoadedObject(memory, each) for each in starts if each.path == program or "/libruby" in each.path
        )
        # The program may have a copy of a variable of the library's, but not of a function.
        rubies = (each for each in objects if each.symbol("ruby_vm_destruct"))
        # Until it has set its handlers, its libraries may be only half mapped.
        if not processes.handles_signals_like_ruby(pid) or not (ruby := next(rubies, None)):
            raise NotRubyError(f"Process {pid} is not CRuby.", "Find its pid with: heapgraph ps")
        self.code = ruby
        self.version: tuple[int, ...] = memory.unpack("<2i", self.symbol("ruby_api_version").start)
        if not OLDEST <= self.version <= NEWEST:
            raise CaptureError(
                f"Process {pid} runs Ruby {_dotted(self.version)}. Attaching is known to be safe only "
                f"from {_dotted(OLDEST)} to {_dotted(NEWEST)}.",
                WITHOUT_ATTACHING,
            )
        exits = (LoadedObject(memory, each).symbol("exit") for each in starts if _C_LIBRARY.search(each.path))
        self._start = [self.symbol(name) for name in ("ruby_init", "ruby_setup", "ruby_options")]
        self._run = [self.symbol("ruby_run_node")]
        self._shutdown = [self.symbol("ruby_vm_destruct"), *filter(None, exits)]

    def symbol(self, name: str) -> range:
        if (found := self.code.symbol(name)) is None:
            raise CaptureError(f"The Ruby of process {self.pid} does not export {name}.", WITHOUT_ATTACHING)
        return found

    def require_vm(self, main_thread: Registers) -> None:
        """A thread that starts while Ruby sets itself up crashes it, and so does a job once the VM is freed."""
        outermost = self.memory.words(
            process_stat(self.pid).stack_base - _OUTER_STACK_BYTES, _OUTER_STACK_BYTES
        )
        # Addresses from the start may stay on the stack for good, but none of the run can be there early.
        is_starting = _are_in(self._start, outermost) and not _are_in(self._run, outermost)
        if is_starting:
            raise NotNowError(self.pid, "its Ruby has not begun to run its program")
        innermost = [
            main_thread.rip,
            *self.memory.words(main_thread.rsp - _LEFT_STACK_BYTES, _LEFT_STACK_BYTES),
            *self.memory.words(main_thread.rsp, _SHUTDOWN_STACK_BYTES),
        ]
        if _are_in(self._shutdown, innermost):
            raise NotNowError(self.pid, "it is exiting")


def _are_in(functions: list[range], words: list[int]) -> bool:
    """Whether any word is a return address into them. A function that never returns ends with its call."""
    return any(each.start < word <= each.stop for each in functions for word in words)


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
