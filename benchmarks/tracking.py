"""Time `rangefuse track` beside GTSAM's fixed-lag smoother, reading and writing included.

python -m benchmarks.tracking RECORDING --method adaptive --method ckf
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import gtsam_smoother
from benchmarks.timing import DEFAULT_BINARY, best_times, metrics, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="a folder with one tag, a gyro and truth")
    parser.add_argument("--method", action="append", help="a method, with any options after it; may be repeated")
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        methods = options.method or ["adaptive"]
        tracks = {name: Path(folder) / f"{index}.csv" for index, name in enumerate(["gtsam", *methods])}
        jobs: dict[str, Callable[[], object]] = {
            "gtsam": partial(gtsam_smoother.track, options.recording, tracks["gtsam"])
        }
        for method in methods:
            arguments = ["track", options.recording, "--method", *method.split(), "-o", tracks[method]]
            jobs[method] = partial(run, options.binary, *arguments)
        times = best_times(jobs, options.rounds)
        print(f"{'method':20}{'mean m':>9}{'p95 m':>9}{'CPU s':>9}{'times as fast':>15}")
        for name, seconds in times.items():
            errors = metrics(options.binary, tracks[name], options.recording / "truth.csv")
            print(
                f"{name:20}{errors['mee_m']:9.3f}{errors['p95_m']:9.3f}{seconds:9.3f}{times['gtsam'] / seconds:15.1f}"
            )


if __name__ == "__main__":
    main()
