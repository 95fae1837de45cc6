"""A peer tracker: GTSAM's fixed-lag smoother with IMU preintegration and Cauchy range factors.

It is told the true start position, and needs a recording with one tag, a gyro and truth.
"""

from pathlib import Path

import gtsam
import numpy as np
import pandas as pd
from gtsam.symbol_shorthand import B, L, V, X
from numpy.typing import NDArray

POSE_STEP_S = 0.05
LAG_S = 1.0
RANGE_SIGMA_M = 0.1
CAUCHY_SIGMAS = 1.0
ACC_DENSITY = 0.3
GYRO_DENSITY = 0.01
BIAS_WALK = 1e-3

Array = NDArray[np.float64]


def sigmas(*values: float) -> gtsam.noiseModel.Diagonal:
    return gtsam.noiseModel.Diagonal.Sigmas(np.array(values))


def level_attitude(acc: Array) -> gtsam.Rot3:
    """Tilt from gravity; the yaw is left to the smoother."""
    return gtsam.Rot3.Ypr(0.0, np.arctan2(-acc[0], np.hypot(acc[1], acc[2])), np.arctan2(acc[1], acc[2]))


def preintegration() -> gtsam.PreintegratedImuMeasurements:
    settings = gtsam.PreintegrationParams.MakeSharedU(9.80665)
    settings.setAccelerometerCovariance(ACC_DENSITY**2 * np.eye(3))
    settings.setGyroscopeCovariance(GYRO_DENSITY**2 * np.eye(3))
    settings.setIntegrationCovariance(1e-6 * np.eye(3))
    return gtsam.PreintegratedImuMeasurements(settings)


def track(recording: Path, output: Path) -> None:
    """Write the newest pose after each update, which is what the smoother knows live."""
    anchors = pd.read_csv(recording / "anchors.csv", dtype={"anchor": str}).set_index("anchor")
    ranges = pd.read_csv(recording / "ranges.csv", dtype={"anchor": str}).query("range > 0")
    imu = pd.read_csv(recording / "imu.csv")[["t", "ax", "ay", "az", "gx", "gy", "gz"]].to_numpy()
    start = pd.read_csv(recording / "truth.csv", nrows=1)[["x", "y", "z"]].to_numpy()[0]
    anchor_of_range, range_m = anchors.index.get_indexer(ranges["anchor"]), ranges["range"].to_numpy()

    times = np.arange(ranges["t"].iloc[0], ranges["t"].iloc[-1], POSE_STEP_S)
    range_ends = np.searchsorted(ranges["t"], times + POSE_STEP_S / 2)
    imu_ends = np.searchsorted(imu[:, 0], times)
    range_noise = gtsam.noiseModel.Robust.Create(
        gtsam.noiseModel.mEstimator.Cauchy.Create(CAUCHY_SIGMAS), sigmas(RANGE_SIGMA_M)
    )
    bias_noise = sigmas(*[BIAS_WALK * POSE_STEP_S**0.5] * 6)
    smoother, motion = gtsam.IncrementalFixedLagSmoother(LAG_S), preintegration()
    state = gtsam.NavState(level_attitude(imu[:10, 1:4].mean(axis=0)), start, np.zeros(3))
    bias, rows = gtsam.imuBias.ConstantBias(), []

    for step, time in enumerate(times):
        graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
        if step == 0:
            graph.addPriorPose3(X(0), state.pose(), sigmas(0.3, 0.3, 3.0, 0.1, 0.1, 0.1))
            graph.addPriorVector(V(0), np.zeros(3), sigmas(0.5, 0.5, 0.5))
            graph.addPriorConstantBias(B(0), bias, sigmas(0.1, 0.1, 0.1, 0.01, 0.01, 0.01))
            for index, position in enumerate(anchors[["x", "y", "z"]].to_numpy()):
                values.insertPoint3(L(index), position)
                graph.addPriorPoint3(L(index), position, sigmas(1e-4, 1e-4, 1e-4))
        else:
            # A step without a sample of its own holds the latest one.
            end = max(imu_ends[step], 1)
            samples = imu[min(imu_ends[step - 1], end - 1) : end]
            motion.resetIntegrationAndSetBias(bias)
            for sample in samples:
                motion.integrateMeasurement(sample[1:4], sample[4:7], POSE_STEP_S / len(samples))
            graph.add(gtsam.ImuFactor(X(step - 1), V(step - 1), X(step), V(step), B(step - 1), motion))
            graph.add(gtsam.BetweenFactorConstantBias(B(step - 1), B(step), gtsam.imuBias.ConstantBias(), bias_noise))
            state = motion.predict(state, bias)
        for row in range(range_ends[step - 1] if step else 0, range_ends[step]):
            graph.add(gtsam.RangeFactor3D(X(step), L(anchor_of_range[row]), range_m[row], range_noise))
        values.insert(X(step), state.pose())
        values.insert(V(step), state.velocity())
        values.insert(B(step), bias)
        smoother.update(graph, values, dict.fromkeys([X(step), V(step), B(step)], time))
        estimate = smoother.calculateEstimate()
        state = gtsam.NavState(estimate.atPose3(X(step)), estimate.atVector(V(step)))
        bias = estimate.atConstantBias(B(step))
        rows.append([time, *state.position()])
    pd.DataFrame(rows, columns=["t", "x", "y", "z"]).to_csv(output, index=False)
