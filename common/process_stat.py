"""What Linux tells of a process in /proc/PID/stat, where psutil gives no exact figure."""

from pathlib import Path
from typing import NamedTuple


class ProcessStat(NamedTuple):
    is_zombie: bool
    start_ticks: int
    stack_base: int


def process_stat(pid: int) -> ProcessStat:
    # The program's name comes before these fields, and may have spaces and brackets.
    fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    return ProcessStat(fields[0] == b"Z", int(fields[19]), int(fields[25]))
