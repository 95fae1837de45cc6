"""Show that `rangefuse track` costs no more on a long run or in a large site. All data are simulated.

python -m benchmarks.endurance --method hybrid --method adaptive
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.timing import DEFAULT_BINARY, metrics, run

HEIGHT_M = 1.2
SCENE = """
duration_s = {duration_s}
truth_rate_hz = 2
anchor_grid = {{ count = [{columns}, {rows}], spacing_m = 10 }}
radio = {{ rate_hz = {rate_hz}, heard = 8 }}
tags = [{{ height_m = {height_m} }}]
"""
# Name: duration in seconds, the anchor grid's columns and rows, and ranging cycles a second.
CASES = {
    "10 minutes, 4 anchors": (600, 2, 2, 5),
    "24 hours, 4 anchors": (86_400, 2, 2, 5),
    "30 minutes, 8 anchors": (1800, 4, 2, 10),
    "30 minutes, 500 anchors": (1800, 25, 20, 10),
}
LAST_S = 600


def usage(*command: object) -> tuple[float, float]:
    """The command's CPU seconds and its peak memory in MB."""
    process = subprocess.Popen([str(word) for word in command])
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed")
    return used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def keep_from(track: Path, start_s: float) -> None:
    with track.open() as file:
        rows = [next(file), *(row for row in file if float(row.partition(",")[0]) >= start_s)]
    track.write_text("".join(rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", action="append")
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    options = parser.parse_args()
    print(f"{'case':26}{'method':10}{'µs a range':>12}{'peak MB':>9}{'last 10 min, m':>16}")
    for name, (duration_s, columns, rows, rate_hz) in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            scene, walk, track = (Path(folder) / each for each in ("scene.toml", "walk", "track.csv"))
            scene.write_text(
                SCENE.format(duration_s=duration_s, columns=columns, rows=rows, rate_hz=rate_hz, height_m=HEIGHT_M)
            )
            run(options.binary, "simulate", scene, "-o", walk)
            with (walk / "ranges.csv").open() as file:
                ranges = sum(1 for _ in file) - 1
            for method in options.method or ["hybrid"]:
                cpu_s, peak_mb = usage(
                    options.binary, "track", walk, "--method", method, "--height", HEIGHT_M, "-o", track
                )
                keep_from(track, duration_s - LAST_S)
                error_m = metrics(options.binary, track, walk / "truth.csv")["mee_m"]
                print(f"{name:26}{method:10}{1e6 * cpu_s / ranges:12.1f}{peak_mb:9.0f}{error_m:16.3f}")


if __name__ == "__main__":
    main()
