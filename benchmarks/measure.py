"""Wall time, CPU time and peak memory of a process tree."""

import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MANYCAST = Path(sys.executable).with_name("manycast")
_SAMPLE_INTERVAL = 0.1  # seconds


@dataclass
class Usage:
    wall: float = 0
    cpu: float = 0
    gigabytes: float = 0

    def __str__(self) -> str:
        return f"{self.wall:.1f} s wall, {self.cpu:.1f} s CPU, {self.gigabytes:.2f} GB"


@contextmanager
def measure_usage(with_self: bool = True) -> Iterator[Usage]:
    """Sample this process's descendants. Shared memory is counted once."""
    usage, stop, this_process = Usage(), threading.Event(), psutil.Process()
    cpu: dict[int, float] = {}

    def take_sample(with_memory: bool) -> None:
        memory = 0
        for process in [*this_process.children(recursive=True), *[this_process] * with_self]:
            with suppress(psutil.Error):
                cpu[process.pid] = sum(process.cpu_times()[:2])
                if with_memory:
                    memory_info = process.memory_full_info()
                    memory += getattr(memory_info, "pss", memory_info.rss)
        usage.gigabytes = max(usage.gigabytes, memory / 1e9)

    def sample_until_stopped() -> None:
        sample_count = 0
        while not stop.wait(_SAMPLE_INTERVAL):
            sample_count += 1
            take_sample(with_memory=sample_count % 5 == 0)  # reading memory is slow

    take_sample(with_memory=False)
    initial_cpu, start_time = sum(cpu.values()), time.perf_counter()
    sampler = threading.Thread(target=sample_until_stopped)
    sampler.start()
    try:
        yield usage
    finally:
        usage.wall = time.perf_counter() - start_time
        stop.set()
        sampler.join()
        take_sample(with_memory=False)
        usage.cpu = sum(cpu.values()) - initial_cpu


def measure_command(*command: object) -> Usage:
    """Measure a command, start-up included."""
    with measure_usage(with_self=False) as usage:
        result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
    return usage
