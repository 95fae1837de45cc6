"""Make the reference vectors for the error metrics, with NumPy, SciPy, evo and dtaidistance.

python references/metrics.py
"""

import json
from pathlib import Path

import numpy as np
from dtaidistance import dtw_ndim
from evo.core import metrics, trajectory
from numpy.typing import NDArray
from scipy import stats

OUTPUT = Path(__file__).resolve().parents[1] / "crates/rangefuse-lab/tests/vectors/metrics.json"
DTW_BAND_S = 2.0

Array = NDArray[np.float64]


def figure_of_eight(times: Array) -> Array:
    return np.stack([4 * np.sin(0.4 * times), 2 * np.sin(0.8 * times)], axis=1)


def evo_statistics(times: Array, track: Array, truth: Array) -> dict[str, float]:
    def poses(xy: Array) -> trajectory.PoseTrajectory3D:
        level = np.tile([1.0, 0.0, 0.0, 0.0], (len(xy), 1))
        return trajectory.PoseTrajectory3D(np.pad(xy, ((0, 0), (0, 1))), level, times)

    ape = metrics.APE(metrics.PoseRelation.translation_part)
    ape.process_data((poses(truth), poses(track)))
    return dict(ape.get_all_statistics())


def case(seed: int, count: int, step_s: float, lag_s: float) -> dict[str, object]:
    """A noisy track that lags its truth; a lag beyond the DTW band shows where the band ends."""
    random = np.random.default_rng(seed)
    times = 0.25 + step_s * np.arange(count)
    truth_times = np.arange(0, times[-1] + 0.5, 0.3).round(3)
    truth_rows = figure_of_eight(truth_times).round(3)
    truth = np.stack([np.interp(times, truth_times, axis) for axis in truth_rows.T], axis=1)
    track = (figure_of_eight(times - lag_s) + 0.15 * random.standard_t(3, (count, 2))).round(3)
    variances = random.uniform(0.02, 0.2, (count, 2)).round(3)
    covariances = (random.uniform(-0.8, 0.8, count) * np.sqrt(variances.prod(axis=1))).round(3)

    errors = track - truth
    distances = np.linalg.norm(errors, axis=1)
    matrices = np.stack([variances[:, 0], covariances, covariances, variances[:, 1]], axis=1).reshape(-1, 2, 2)
    mahalanobis_squared = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(matrices), errors)
    ape = evo_statistics(times, track, truth)
    window = int(DTW_BAND_S / step_s) + 1
    expected = {
        "mee_m": ape["mean"],
        "rmse_m": ape["rmse"],
        "mse_m2": ape["sse"] / count,
        "max_m": ape["max"],
        "p95_m": np.percentile(distances, 95),
        "max_x_m": np.abs(errors[:, 0]).max(),
        "max_y_m": np.abs(errors[:, 1]).max(),
        "dtw_m": dtw_ndim.distance(track, truth, window=window, inner_dist="euclidean"),
        **{f"within_{cm}cm": np.mean(distances <= cm / 100) for cm in (25, 50, 75)},
        **{
            f"inside{percent}": np.mean(mahalanobis_squared <= stats.chi2.ppf(percent / 100, 2)) for percent in (50, 95)
        },
    }
    return {
        "track": np.column_stack([times, track, variances, covariances]).tolist(),
        "truth": np.column_stack([truth_times, truth_rows]).tolist(),
        "expected": expected,
    }


if __name__ == "__main__":
    cases = [case(1, 120, 0.125, 0.2), case(2, 60, 0.25, 3.0), case(3, 2, 0.5, 0.0)]
    OUTPUT.write_text(json.dumps(cases, separators=(",", ":")) + "\n")
