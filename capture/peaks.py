"""Records each rise of a process's RSS as it happens, and dumps the heap as it was near the top."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from heapgraph.capture.agent import AgentProcess, ProcessEndedError
from heapgraph.capture.recorder import Recorder
from heapgraph.common.errors import CaptureError
from heapgraph.common.fields import count, optional

_RECORDED_GROWTH = 1.1  # a rise under way is recorded again when it has grown by this factor
_ACTIVITY_SECONDS = 30.0
_POLL_SECONDS = 0.25
_CALM_SECONDS = 15.0
_STOP_SECONDS = 30.0


@dataclass
class _Known:
    record: dict[str, Any]
    recorded_bytes: int = 0


class PeakWatch:
    """A thread, with a connection of its own: a peak does not wait while the hunt loads a dump."""

    def __init__(self, process: AgentProcess, recorder: Recorder) -> None:
        self._process, self._recorder = process, recorder
        self._rises: dict[int, _Known] = {}
        self._activities: list[dict[str, Any]] = []
        self._recorded: tuple[float, list[dict[str, Any]]] = (time.monotonic(), [])
        self._is_stopping = self._is_dumping = False
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def wait_for_calm(self) -> None:
        """A dump in the middle of a peak would show its memory as growth, and its GC would end a snapshot.

        A rise that lasts longer may be a leak.
        """
        began = time.monotonic()
        while self._thread.is_alive():
            waited, rises = time.monotonic() - began, list(self._rises.values())
            is_rising = any(
                not each.record["is_over"] and each.record["seconds"] <= _CALM_SECONDS for each in rises
            )
            if not ((is_rising and waited < _CALM_SECONDS) or (self._is_dumping and waited < _STOP_SECONDS)):
                return
            time.sleep(_POLL_SECONDS)

    def stop(self) -> None:
        """A dump that is under way gets some time to finish."""
        self._is_stopping = True
        self._thread.join(_STOP_SECONDS)
        self._process.close()

    def _watch(self) -> None:
        try:
            while not self._is_stopping:
                if (rise := self._hear("peaks 1 1000")) is not None:
                    self._dump(rise)
            self._hear("peaks 0 0")
        except ProcessEndedError:
            pass
        except CaptureError as error:
            self._recorder.notice("no peaks", f"{error.message} So peaks went unseen.")
        finally:
            for known in self._rises.values():
                self._record(known, at_least=1)
            self._record_activities()

    def _hear(self, command: str) -> int | None:
        """`command` says whether dumps are wanted, and how many milliseconds to wait. Returns the rise to dump."""
        reply = self._process.ask(command)
        for record in reply["rises"]:
            known = self._rises.setdefault(record["id"], _Known(record))
            known.record = record
            self._record(known, at_least=0 if record["is_over"] else _RECORDED_GROWTH)
        self._activities = reply["activities"]
        if time.monotonic() - self._recorded[0] > _ACTIVITY_SECONDS:
            self._record_activities()
        return optional(reply["dump"], count)

    def _record(self, known: _Known, at_least: float) -> None:
        risen = known.record["rss_bytes"] - known.record["base_bytes"]
        if risen > known.recorded_bytes * at_least:
            known.recorded_bytes = risen
            self._recorder.add("rise", **known.record)

    def _record_activities(self) -> None:
        if self._activities != self._recorded[1]:
            self._recorder.add("activities", totals=self._activities)
        self._recorded = time.monotonic(), self._activities

    def _dump(self, rise: int) -> None:
        """A snapshot is ended as soon as it would take memory. The rise is then judged by its counters."""
        self._is_dumping = True
        with suppress(CaptureError):
            self._recorder.dump_peak(self._process, rise)
        self._is_dumping = False
