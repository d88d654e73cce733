"""What the benchmarks read and set in a process."""

import re
import resource
from pathlib import Path


def resident_bytes(pid: int, peak: bool = False) -> int:
    field = "VmHWM" if peak else "VmRSS"
    [kibibytes] = re.findall(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024


def allow_many_connections() -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
