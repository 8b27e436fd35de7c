"""Loads the agent into a running CRuby that has loaded nothing. docs/reference/attaching.md explains how."""

import os
import socket
from contextlib import suppress

import psutil

from heapgraph.capture import agent, processes
from heapgraph.capture.attach.errors import WITHOUT_ATTACHING
from heapgraph.capture.attach.injection import evaluate
from heapgraph.capture.attach.interpreter import NotRubyError
from heapgraph.common.errors import CaptureError

_LOADER_FILE = agent.AGENT_FILE.with_name("heapgraph_attach.rb")


def attach_agent(process: psutil.Process) -> socket.socket:
    """Returns a connection to the agent, which stays in the process."""
    pid = process.pid
    try:
        reply = evaluate(pid, _script())
    except NotRubyError as error:
        rubies = []
        with suppress(psutil.Error):
            rubies = [
                str(each.pid) for each in process.children(recursive=True) if processes.is_cruby(each.pid)
            ]
        hint = f"These processes below it are: {', '.join(rubies)}." if rubies else error.hint
        raise NotRubyError(error.message, hint) from None
    if connection := agent.dial(process):
        return connection
    raise CaptureError(*_failure(pid, reply))


def _script() -> bytes:
    sockets = os.fsencode(os.environ.get("HEAPGRAPH_SOCKETS", "")).hex()
    call = f".call(['{sockets}'].pack('H*'), <<'END_OF_AGENT')\n".encode()
    return _LOADER_FILE.read_bytes().rstrip() + call + agent.AGENT_FILE.read_bytes() + b"\nEND_OF_AGENT\n"


def _failure(pid: int, reply: str) -> tuple[str, str]:
    kind, _, detail = reply.partition(" ")
    match kind:
        case "sockets":
            setting = f"HEAPGRAPH_SOCKETS={detail}" if detail else "no HEAPGRAPH_SOCKETS"
            return f"Process {pid} has {setting}, so its agent would not be found.", "Have the same here."
        case "deaf":
            return (
                f"Process {pid} has HEAPGRAPH_LISTEN=0, which forbids a socket.",
                "Restart it without that.",
            )
        case "read-only":
            return (
                f"Process {pid} can write to neither /tmp nor /dev/shm, so the agent could open no socket.",
                "Give it one of them, or a folder in HEAPGRAPH_SOCKETS.",
            )
        case "started":
            return (
                f"The agent in process {pid} has opened no socket.",
                "The process's standard error says why.",
            )
        case "error":
            return f"Process {pid} could not load the agent: {detail}", WITHOUT_ATTACHING
    return (
        f"Process {pid} could not run a thread to load the agent.",
        "It may be exiting, or at its limit of threads.",
    )
