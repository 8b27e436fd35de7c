"""Reaches the agent on another machine or in a container, through a command such as `ssh HOST`."""

import base64
import json
import re
import shlex
import socket
import subprocess
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

from heapgraph.capture.agent import SILENCE_SECONDS, AgentProcess
from heapgraph.capture.disk_space import DiskBudget
from heapgraph.capture.files import DumpFiles
from heapgraph.capture.targets import ProcessInfo
from heapgraph.common.errors import CaptureError, UsageError
from heapgraph.common.progress import Progress

_RELAY = Path(__file__).resolve().parent / "ruby" / "heapgraph_relay.rb"
# These words mean the same with or without a shell. The program itself comes on standard input.
_RUBY = ("ruby", "--disable=gems,rubyopt", "-")
# The options that are known to take a whole command as their value: su -c, bash -lc, fly ssh console -C.
_COMMAND_OPTION = re.compile(r"-[a-z]*[cC]|--(command|run)")
_READY = b"heapgraph relay\n"
_EXIT_SECONDS = 2.0


def processes_via(via: str) -> list[ProcessInfo]:
    with closing(Relay(via, "ps")) as relay:
        return [ProcessInfo(**each, via=["agent"]) for each in json.loads(relay.line())["processes"]]


class RemoteProcess(AgentProcess):
    def __init__(self, via: str, pid: int, progress: Progress) -> None:
        self._relay = Relay(via, f"connect {pid}")
        super().__init__(pid, self._relay.connection, "agent", progress)
        self._is_foreign = False  # the files stay on this side, and the pid means nothing here
        self._is_profiled = False  # a profile's functions cannot be named without the far side's libraries

    def close(self) -> None:
        self._relay.close()

    def _greet(self) -> dict[str, Any]:
        if (greeting := super()._greet()).get("missing"):
            self.close()
            raise CaptureError(
                f"No process {self.pid} runs heapgraph's agent there, or that user may not reach it.",
                "List those that do with `heapgraph ps` and the same --via.",
            )
        return greeting

    def _rss_bytes(self) -> int | None:
        return self.ask("host")["rss_bytes"] or None

    def _estimate(self, fork: bool) -> int:
        """An in-process dump waits on the far side's disk, so that must have room too."""
        estimate = super()._estimate(fork)
        if not fork and (disk := self.ask("disk")):
            place, hint = (
                f"{disk['folder']} on the far side",
                "Leave out --in-process: a fork needs no disk there.",
            )
            DiskBudget(self.pid, place, disk["total_bytes"], disk["free_bytes"], hint).check(estimate)
        return estimate

    def _fill(self, files: DumpFiles, max_bytes: int, advance: Callable[[int], None]) -> dict[str, Any]:
        """No limit holds for the agent's pipes. What is too much is read and discarded, to keep the connection."""
        unpackers = [zlib.decompressobj() for _ in files]
        when, is_too_large = "during the dump, so no file was written", False
        try:
            while "piece" in (reply := self._reply(when, SILENCE_SECONDS)):
                file = files[reply["file"]]
                piece = unpackers[reply["file"]].decompress(base64.b64decode(reply["piece"]))
                is_too_large |= file.tell() + len(piece) > max_bytes
                if not is_too_large:
                    advance(file.write(piece))
        except (ValueError, zlib.error):
            self.close()
            return {"error": "it was garbled on its way"}
        except OSError:
            self.close()  # the rest of the dump is still on its way
            raise
        if is_too_large:
            return {"is_too_large": True}
        return reply if all(each.eof for each in unpackers) else {"error": "it arrived cut short", **reply}


class Relay:
    """ruby/heapgraph_relay.rb, running on the far side. Its standard error is ours, for prompts and complaints."""

    def __init__(self, via: str, request: str) -> None:
        self._buffered: BufferedReader | None = None
        try:
            words = shlex.split(via)
        except ValueError as error:
            raise UsageError(f"Cannot read --via: {error}.", "Write it as for a shell.") from None
        if not any(self._start(command) for command in _commands(words)):
            raise self._no_answer()
        self.connection.sendall(f"{request}\n".encode())

    def line(self) -> bytes:
        if line := self._read_line():
            return line
        raise self._no_answer()

    def long_line(self) -> bytes:
        """For an answer of many lines. After it, only this may read."""
        self._buffered = self._buffered or self.connection.makefile("rb")
        with suppress(OSError):
            if (line := self._buffered.readline()).endswith(b"\n"):
                return line
        self.close()
        raise self._no_answer()

    def _start(self, command: list[str]) -> bool:
        self.connection, theirs = socket.socketpair()
        with theirs:
            try:
                self._child = subprocess.Popen(command, stdin=theirs.fileno(), stdout=theirs.fileno())
            except OSError as error:
                self.connection.close()
                raise CaptureError(
                    f"Cannot run {command[0]}: {error.strerror}.", "Check the command after --via."
                ) from None
        with suppress(OSError):  # a failure shows as a missing answer
            self.connection.sendall(_RELAY.read_bytes() + b"__END__\n")
        return _READY in iter(self._read_line, None)

    def _read_line(self) -> bytes | None:
        """None once the command has ended. It waits without a limit, as the user may be typing a password."""
        with suppress(OSError), self.connection.makefile("rb", buffering=0) as stream:
            if (line := stream.readline()).endswith(b"\n"):
                return line
        self.close()
        return None

    def _no_answer(self) -> CaptureError:
        """The error does not quote the command, which may have a password in it."""
        return CaptureError(
            f"The command of --via ended with status {self._child.returncode} before it answered.",
            "The command must pass standard input on and open no terminal (`exec -i`, not `-it`), "
            "and find Ruby 2.7 or later on the far side.",
        )

    def close(self) -> None:
        if self._buffered:
            self._buffered.close()
        self.connection.close()
        try:
            self._child.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()


def _commands(via: list[str]) -> list[list[str]]:
    """The commands to try in turn. A final option may take Ruby's command as one string, or be a flag (sudo -i)."""
    as_words, as_string = [*via, *_RUBY], [*via, " ".join(_RUBY)]
    if not via or via[-1] == "--" or not via[-1].startswith("-"):
        return [as_words]
    return [as_string, as_words] if _COMMAND_OPTION.fullmatch(via[-1]) else [as_words, as_string]
