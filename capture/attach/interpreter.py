"""The CRuby in another process: its version, its functions, and whether it can be attached to."""

import re
from pathlib import Path

from heapgraph.capture import processes
from heapgraph.capture.attach.address_space import AddressSpace, LoadedObject
from heapgraph.capture.attach.errors import WITHOUT_ATTACHING, NotNowError
from heapgraph.capture.attach.ptrace import Registers
from heapgraph.common.errors import CaptureError

OLDEST, NEWEST = (2, 7), (4, 0)
_C_LIBRARY = re.compile(r"/(libc[.-]|ld-musl)[^/]*$")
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
        if not (ruby := next((each for each in objects if each.symbol("ruby_vm_destruct")), None)):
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
        self._shutdown = [self.symbol("ruby_vm_destruct"), *filter(None, exits)]

    def symbol(self, name: str) -> range:
        if (found := self.code.symbol(name)) is None:
            raise CaptureError(f"The Ruby of process {self.pid} does not export {name}.", WITHOUT_ATTACHING)
        return found

    def require_vm(self, main_thread: Registers) -> None:
        """Ruby's functions crash before its VM is made, and once that is freed."""
        if not processes.handles_signals_like_ruby(self.pid):
            raise NotNowError(self.pid, "its Ruby has not started")
        frames = [
            main_thread.rip,
            *self.memory.words(main_thread.rsp - _LEFT_STACK_BYTES, _LEFT_STACK_BYTES),
            *self.memory.words(main_thread.rsp, _SHUTDOWN_STACK_BYTES),
        ]
        # A function's first address is only a pointer to it. One that never returns ends with a call.
        if any(each.start < address <= each.stop for each in self._shutdown for address in frames):
            raise NotNowError(self.pid, "it is exiting")


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
