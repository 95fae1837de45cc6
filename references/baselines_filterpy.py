"""Write the vectors that hold the baseline filters and their smoother to FilterPy's.

    python references/baselines_filterpy.py > crates/rangefuse-core/tests/vectors/baselines.json

The model is restated here in NumPy, and FilterPy does all of the filtering, on the whole ten-element state.
"""

import json
import sys
from typing import Any

import numpy as np
from filterpy.kalman import (
    CubatureKalmanFilter,
    ExtendedKalmanFilter,
    MerweScaledSigmaPoints,
    UnscentedKalmanFilter,
    rts_smoother,
)
from filterpy.kalman.CubatureKalmanFilter import spherical_radial_sigmas
from numpy.typing import NDArray

Array = NDArray[np.float64]
Step = dict[str, Any]

STATES = 10
VELOCITY_MEMORY_S = np.array([20.0, 20.0, 2.0])
BIAS_SIGMA, BIAS_MEMORY_S, YAW_WALK = 0.25, 5.0, 4e-4
AGILITY = np.array([0.3, 0.3, 0.03])
NOISE_M2 = 0.15**2
START_M = np.array([2.5, 1.0, 1.5])
# Wide beside the distances, so that the three filters disagree.
START_M2 = np.array([[1.0, 0.3, -0.1], [0.3, 0.6, 0.2], [-0.1, 0.2, 0.8]])
ANCHORS = np.array([[0.0, 0.0, 0.3], [5.0, 0.0, 2.5], [5.0, 4.0, 0.4], [0.0, 4.0, 2.6]])


def start() -> tuple[Array, Array]:
    covariance = np.diag([0, 0, 0, 4.0, 4.0, 0.04, BIAS_SIGMA**2, BIAS_SIGMA**2, 0.5, 0.5])
    covariance[:3, :3] = START_M2
    return np.concatenate([START_M, np.zeros(7)]), covariance


def move(state: Array, step: Step) -> Array:
    dt, kept = step["dt"], np.exp(-step["dt"] / VELOCITY_MEMORY_S)
    cos, sin = state[8:]
    push = np.zeros(3)
    if step["acceleration"] is not None:
        push[:2] = np.array([[cos, -sin], [sin, cos]]) @ step["acceleration"] - state[6:8]
    position = state[:3] + VELOCITY_MEMORY_S * (1 - kept) * state[3:6] + push * dt**2 / 2
    return np.concatenate(
        [position, kept * state[3:6] + push * dt, state[6:8] * np.exp(-dt / BIAS_MEMORY_S), [cos, sin]]
    )


def transition(step: Step) -> Array:
    return np.array([move(unit, step) for unit in np.eye(STATES)]).T


def process_noise(step: Step) -> Array:
    dt = step["dt"]
    bias = BIAS_SIGMA**2 * (1 - np.exp(-2 * dt / BIAS_MEMORY_S))
    noise = np.diag([0.0] * 6 + [bias] * 2 + [YAW_WALK * dt] * 2)
    noise[:6, :6] = np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.diag(AGILITY))
    return noise


def distance(state: Array, anchor: Array) -> Array:
    return np.array([np.linalg.norm(state[:3] - anchor)])


def distance_jacobian(state: Array, anchor: Array) -> Array:
    return np.concatenate([(state[:3] - anchor) / distance(state, anchor), np.zeros(7)])[None]


def walk() -> list[Step]:
    random, steps = np.random.default_rng(1), list[Step]()
    state = np.array([2.0, 1.5, 1.0, 0.5, 0.2, 0, 0, 0, np.cos(2.0), np.sin(2.0)])
    for index in range(24):
        acceleration = None if index % 5 == 4 else random.normal(0, 1.5, 2).round(2).tolist()
        step = {"dt": round(random.uniform(0.02, 0.2), 2), "acceleration": acceleration}
        state, anchor = move(state, step), ANCHORS[index % 4]
        measured = round(float(distance(state, anchor)[0] + random.normal(0, 0.1)), 3)
        steps.append({**step, "anchor": anchor.tolist(), "range": measured})
    return steps


def belief(mean: Array, covariance: Array) -> dict[str, Any]:
    return {"mean": mean.ravel().tolist(), "covariance": covariance.ravel().tolist()}


def extended(steps: list[Step]) -> dict[str, Any]:
    kalman, means, covariances = ExtendedKalmanFilter(STATES, 1), [], []
    kalman.x, kalman.P = start()
    for step in steps:
        kalman.F, kalman.Q, anchor = transition(step), process_noise(step), np.array(step["anchor"])
        kalman.predict()
        kalman.update(step["range"], distance_jacobian, distance, NOISE_M2, args=anchor, hx_args=anchor)
        means.append(kalman.x.copy())
        covariances.append(kalman.P.copy())
    transitions, noises = [transition(step) for step in steps], [process_noise(step) for step in steps]
    # FilterPy indexes these by the step that they lead from.
    smoothed = rts_smoother(np.array(means), np.array(covariances), transitions[1:], noises[1:])
    return {"ekf": belief(kalman.x, kalman.P), "smoothed_first": belief(smoothed[0][0], smoothed[1][0])}


def unscented(steps: list[Step]) -> dict[str, Any]:
    points = MerweScaledSigmaPoints(STATES, alpha=1.0, beta=2.0, kappa=3.0 - STATES)
    kalman = UnscentedKalmanFilter(STATES, 1, 0.0, distance, lambda state, _, step: move(state, step), points)
    kalman.x, kalman.P = start()
    for step in steps:
        kalman.Q = process_noise(step)
        kalman.predict(step=step)
        # FilterPy would reuse points that lack the process noise; the textbook filter draws them again.
        kalman.sigmas_f = points.sigma_points(kalman.x, kalman.P)
        kalman.update(np.array([step["range"]]), NOISE_M2, anchor=np.array(step["anchor"]))
    return belief(kalman.x, kalman.P)


def cubature(steps: list[Step]) -> dict[str, Any]:
    kalman = CubatureKalmanFilter(STATES, 1, 0.0, distance, lambda state, _, step: move(state, step))
    kalman.x, kalman.P = start()
    for step in steps:
        kalman.Q = process_noise(step)
        kalman.predict(fx_args=(step,))
        kalman.sigmas_f = spherical_radial_sigmas(kalman.x, kalman.P)
        kalman.update(np.array([[step["range"]]]), NOISE_M2, hx_args=(np.array(step["anchor"]),))
    return belief(kalman.x, kalman.P)


def main() -> None:
    steps = walk()
    vectors = {"start_m": START_M.tolist(), "start_m2": START_M2.ravel().tolist(), "steps": steps}
    json.dump({**vectors, **extended(steps), "ukf": unscented(steps), "ckf": cubature(steps)}, sys.stdout)
    print()


if __name__ == "__main__":
    main()
