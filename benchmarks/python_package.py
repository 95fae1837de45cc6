"""Time the installed Python package beside the command, and what a streaming call adds to the tracker's own work.

python -m benchmarks.python_package ../shared/data/inrol/env1_filter
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import rangefuse
from benchmarks.timing import DEFAULT_BINARY, best_times, run

CALLS = 100_000
ANCHORS = {"anchor": ["A", "B", "C"], "x": [0, 8, 0], "y": [0, 0, 6]}


def process_seconds(job: Callable[[], object]) -> float:
    """The package works on a thread of its own."""
    before = time.process_time()
    job()
    return time.process_time() - before


def push_ranges() -> None:
    """Two anchors give trilateration nothing to solve, so this times the call and the session alone."""
    tracker = rangefuse.Tracker(ANCHORS, method="trilateration")
    for step in range(CALLS):
        tracker.push_range(step / 100, "AB"[step % 2], 5.0, rx_power=-80.0)


def push_imu(vector: tuple[float, ...] | np.ndarray) -> None:
    tracker = rangefuse.Tracker(ANCHORS, method="trilateration")
    for step in range(CALLS):
        tracker.push_imu(step / 100, vector, vector)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path)
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    in_memory = rangefuse.read(options.recording)
    with tempfile.TemporaryDirectory() as folder:
        command = partial(run, options.binary, "track", options.recording, "-o", Path(folder) / "track.csv")
        print(f"command: {best_times({'command': command}, options.rounds)['command']:.3f} CPU s")
    for name, source in {"path": options.recording, "arrays": in_memory}.items():
        seconds = min(process_seconds(partial(rangefuse.track, source)) for _ in range(options.rounds))
        print(f"track({name}): {seconds:.3f} CPU s")
    calls: dict[str, Callable[[], object]] = {
        "push_range": push_ranges,
        "push_imu(tuples)": partial(push_imu, (0.0, 0.0, 9.8)),
        "push_imu(arrays)": partial(push_imu, np.array([0.0, 0.0, 9.8])),
    }
    for name, seconds in best_times(calls, options.rounds).items():
        print(f"{name}: {seconds / CALLS * 1e6:.2f} µs a call")


if __name__ == "__main__":
    main()
