"""Time `rangefuse eval` beside evo and dtaidistance on made-up tracks of 30 seconds to 10 hours, reading included.

python -m benchmarks.evaluation
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from dtaidistance import dtw_ndim
from evo.core import metrics as evo_metrics
from evo.core import sync
from evo.tools import file_interface

from benchmarks.timing import DEFAULT_BINARY, best_times, metrics, run

RATE_HZ = 16
DTW_BAND_S = 2


def write_walk(folder: Path, seconds: int) -> None:
    """The same track and truth as CSV for rangefuse and pandas, and in the TUM format for evo."""
    times = np.arange(seconds * RATE_HZ) / RATE_HZ
    truth = np.column_stack([times, 12 * np.sin(0.07 * times), 5 * np.sin(0.11 * times)])
    track = truth + np.random.default_rng(0).normal(0, [0, 0.15, 0.15], truth.shape)
    for name, rows in {"truth": truth, "track": track}.items():
        table = pd.DataFrame(rows.round(4), columns=["t", "x", "y"])
        table.to_csv(folder / f"{name}.csv", index=False)
        table.assign(z=0, qx=0, qy=0, qz=0, qw=1).to_csv(folder / f"{name}.tum", sep=" ", header=False, index=False)


def evo_mean_error(folder: Path) -> float:
    truth, track = (file_interface.read_tum_trajectory_file(folder / f"{name}.tum") for name in ("truth", "track"))
    ape = evo_metrics.APE(evo_metrics.PoseRelation.translation_part)
    ape.process_data(sync.associate_trajectories(truth, track))
    return float(ape.get_all_statistics()["mean"])


def dtw(folder: Path) -> float:
    truth, track = (pd.read_csv(folder / f"{name}.csv")[["x", "y"]].to_numpy().copy() for name in ("truth", "track"))
    window = DTW_BAND_S * RATE_HZ + 1
    return float(dtw_ndim.distance(track, truth, window=window, inner_dist="euclidean", use_c=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, nargs="+", default=[30, 3600, 36000])
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("CPU seconds. eval gives every metric; evo gives no DTW, and dtaidistance nothing else.")
    print("".join(f"{name:>15}" for name in ["track s", "eval", "with report", "evo", "dtaidistance"]))
    for seconds in options.seconds:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_walk(folder, seconds)
            track, truth = folder / "track.csv", folder / "truth.csv"
            np.testing.assert_allclose(metrics(options.binary, track, truth)["dtw_m"], dtw(folder), rtol=1e-9)
            command = [options.binary, "eval", track, "--truth", truth]
            times = best_times(
                {
                    "eval": partial(run, *command),
                    "report": partial(run, *command, "--report", folder / "report.html"),
                    "evo": partial(evo_mean_error, folder),
                    "dtaidistance": partial(dtw, folder),
                },
                options.rounds,
            )
            print(f"{seconds:15}" + "".join(f"{value:15.4f}" for value in times.values()))


if __name__ == "__main__":
    main()
