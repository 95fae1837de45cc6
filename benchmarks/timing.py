"""CPU time of a command or a call, on one thread. Peers run in this process, so their imports are not counted."""

import json
import os
import resource
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

DEFAULT_BINARY = Path(__file__).resolve().parents[1] / "target/release/rangefuse"


def run(*command: object) -> str:
    environment = {**os.environ, "RAYON_NUM_THREADS": "1"}
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True, env=environment).stdout


def metrics(binary: Path, track: Path, truth: Path) -> dict[str, float]:
    return dict(json.loads(run(binary, "eval", track, "--truth", truth, "--json")))


def cpu_seconds(job: Callable[[], object]) -> float:
    """Of this thread and of the processes that the job waits for."""

    def used() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.thread_time() + children.ru_utime + children.ru_stime

    before = used()
    job()
    return used() - before


def best_times(jobs: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each job's least CPU time. The jobs take turns, so that a busy moment does not fall on one of them alone."""
    times = [{name: cpu_seconds(job) for name, job in jobs.items()} for _ in range(rounds)]
    return {name: min(round_[name] for round_ in times) for name in jobs}
