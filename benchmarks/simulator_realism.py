"""Prints the same range-error statistics for real and simulated recordings, side by side.

    python benchmarks/simulator_realism.py ../shared/data --binary target/release/rangefuse

Each real site is a column. The last columns are the two built-in scenes and percentiles over random sites.
docs/simulator.md defines the rows.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation
from scipy.stats import rankdata

Floats = NDArray[np.float64]
Rows = dict[str, float]

# A range counts as blocked this far above its link's baseline. Real recordings have no other label.
BLOCKED_M = 0.3
MIN_COUNT = 30
MAX_RECORDINGS_PER_SITE = 9


def spread(values: ArrayLike) -> float:
    """The standard deviation that the median absolute deviation implies."""
    array = pd.Series(values).dropna()
    return float(1.4826 * (array - array.median()).abs().median())


def quantile(values: ArrayLike, share: float) -> float:
    array = pd.Series(values, dtype=float).dropna()
    return float(array.quantile(share)) if len(array) >= 5 else np.nan


def slope(x: pd.Series, y: pd.Series, min_spread: float) -> float:
    known = x.notna() & y.notna()
    enough = known.sum() >= MIN_COUNT and x[known].std() > min_spread
    return float(np.polyfit(x[known], y[known], 1)[0]) if enough else np.nan


def auc(score: pd.Series, positive: pd.Series) -> float:
    """The chance that a blocked range scores above a clear one."""
    positive, score = positive[score.notna()], score.dropna()
    count, others = int(positive.sum()), int((~positive).sum())
    if min(count, others) < MIN_COUNT:
        return np.nan
    return float((rankdata(score)[positive].mean() - (count + 1) / 2) / others)


def jitter(values: pd.Series, links: pd.Series) -> pd.Series:
    """A running mean of how much each link's value changes from one range to the next."""
    return values.groupby(links).diff().abs().groupby(links).transform(lambda change: change.ewm(alpha=0.3).mean())


def load(folder: Path) -> pd.DataFrame:
    """The first tag's ranges, each with the true geometry and motion at its time."""
    anchors = pd.read_csv(folder / "anchors.csv", dtype={"anchor": str}).set_index("anchor")
    ranges, truth = pd.read_csv(folder / "ranges.csv", dtype={"anchor": str}), pd.read_csv(folder / "truth.csv")
    ranges = ranges[ranges.t.between(truth.t.min(), truth.t.max()) & (ranges.range > 0)].copy()

    def position(times: pd.Series) -> Floats:
        return np.column_stack([np.interp(times, truth.t, truth[axis]) for axis in "xyz"])

    before, here, after = position(ranges.t - 0.25), position(ranges.t), position(ranges.t + 0.25)
    sight = anchors.loc[ranges.anchor, ["x", "y", "z"]].to_numpy() - here
    ranges["distance"] = np.linalg.norm(sight, axis=1)
    ranges["error"] = ranges.range - ranges.distance
    ranges["steepness"] = (sight[:, 2] / ranges.distance) ** 2
    ranges["speed"] = np.linalg.norm(after - before, axis=1) / 0.5
    ranges["acceleration"] = np.linalg.norm(after - 2 * here + before, axis=1) / 0.25**2
    ranges["travelled"] = (ranges.speed * ranges.t.diff().fillna(0)).cumsum()
    if "qw" in truth and truth.qw.notna().all():
        attitude = truth[["qx", "qy", "qz", "qw"]].to_numpy()[np.searchsorted(truth.t, ranges.t)]
        rotation = Rotation.from_quat(attitude)
        up = rotation.inv().apply([0, 0, 1]).mean(axis=0)
        sight = Rotation.align_vectors([[0, 0, 1]], [up])[0].apply(rotation.inv().apply(sight))
        ranges["bearing"] = np.arctan2(sight[:, 1], sight[:, 0])
    ranges["link"] = folder.name + "/" + ranges.anchor
    ranges["shares_time"] = ranges.t.duplicated(keep=False)
    return ranges


def timing(ranges: pd.DataFrame) -> Rows:
    links = ranges.groupby("link")
    gaps = links.t.diff().dropna()
    steps = links.range.diff().abs().round(5)
    return {
        "link rate, Hz": 1 / gaps.median(),
        "simultaneous, %": 100 * ranges.shares_time.mean(),
        "lost, %": 100 * max(0.0, 1 - gaps.median() / gaps.mean()),
        "repeated, %": 100 * (steps == 0).mean(),
        "range step, mm": 1000 * steps[steps > 0].min(),
    }


def motion(ranges: pd.DataFrame) -> Rows:
    return {
        "distance p50, m": ranges.distance.median(),
        "speed p50, m/s": ranges.speed.median(),
        "speed p95, m/s": ranges.speed.quantile(0.95),
        "acceleration p95, m/s2": ranges.acceleration.quantile(0.95),
        "still, %": 100 * (ranges.speed < 0.05).mean(),
    }


def correlation(clear: pd.DataFrame, axis: str, lag: float) -> float:
    """The correlation of a link's slow error with itself `lag` further along `axis`."""
    pairs = []
    for _, link in clear.groupby("link"):
        along, residual = link[axis].to_numpy(), link.residual.to_numpy()
        later = np.minimum(np.searchsorted(along, along + 0.8 * lag), len(along) - 1)
        near = np.abs(along[later] - along - lag) <= 0.3 * lag
        pairs.append(np.column_stack([residual[near], residual[later[near]]]))
    both = np.concatenate(pairs)
    return float(np.corrcoef(both.T)[0, 1]) if len(both) >= MIN_COUNT else np.nan


def clear_error(clear: pd.DataFrame) -> Rows:
    links = clear.groupby("link")
    offsets = links.error.median()
    change = links.error.diff()
    small = change.where(change.abs() < 4 * spread(change))
    near, far = clear[clear.distance < 6], clear[clear.distance > 6]
    rows = {
        "common offset, cm": 100 * offsets.median(),
        "anchor offsets, cm": 100 * offsets.groupby(lambda link: link.split("/")[0]).std().median(),
        "white noise, cm": 100 * spread(change) / np.sqrt(2),
        "slow error, cm": 100 * spread(clear.residual),
        "step correlation": small.corr(small.groupby(clear.link).shift()),
        "slope under 6 m, cm/m": 100 * slope(near.distance, near.residual, 0.3),
        "slope over 6 m, cm/m": 100 * slope(far.distance, far.residual, 2.0),
        "at 45 deg elevation, cm": 50 * slope(clear.steepness, clear.residual, 0.03),
    }
    if "bearing" in clear:
        sectors = clear.residual.groupby(np.floor(clear.bearing * 6 / np.pi))
        rows["bearing pattern, cm"] = 100 * sectors.median()[sectors.size() >= MIN_COUNT].std()
    by_link = clear.groupby([clear.t // 0.25, "link"]).residual.mean().unstack().corr(min_periods=MIN_COUNT)
    rows["correlation between links"] = by_link.where(~np.eye(len(by_link), dtype=bool)).mean().mean()
    rows |= {f"correlation at {lag} s": correlation(clear, "t", lag) for lag in (0.3, 1, 5)}
    return rows | {f"correlation at {lag} m": correlation(clear, "travelled", lag) for lag in (0.1, 0.5, 2)}


def blocked_error(ranges: pd.DataFrame) -> Rows:
    blocked = ranges[ranges.blocked]
    links = ranges.groupby("link")
    was_blocked = links.blocked.shift(fill_value=False)
    # A burst is blocked ranges less than a second apart; a run is an unbroken sequence of them.
    bursts = blocked.groupby([blocked.link, (blocked.groupby("link").t.diff() > 1).groupby(blocked.link).cumsum()])
    burst_s = bursts.t.max() - bursts.t.min() + links.t.diff().median()
    runs = blocked.groupby([blocked.link, (ranges.blocked & ~was_blocked).groupby(ranges.link).cumsum()]).size()
    before_onset = links.excess.shift()[ranges.blocked & ~was_blocked]
    return {
        "blocked, %": 100 * ranges.blocked.mean(),
        "excess p50, m": quantile(blocked.excess, 0.5),
        "excess p90, m": quantile(blocked.excess, 0.9),
        "run p50, ranges": quantile(runs, 0.5),
        "run p90, ranges": quantile(runs, 0.9),
        "burst p50, s": quantile(burst_s, 0.5),
        "burst p90, s": quantile(burst_s, 0.9),
        "abrupt onsets, %": 100 * (before_onset < BLOCKED_M / 2).mean(),
        "blocked jitter, cm": 100 * quantile(links.excess.diff().abs()[ranges.blocked & was_blocked], 0.5),
        "AUC of range jitter": auc(jitter(ranges.excess, ranges.link).groupby(ranges.link).shift(), ranges.blocked),
        "long by 0.2 to 0.3 m, %": 100 * ranges.excess.between(0.2, BLOCKED_M).mean(),
        "short by 0.15 m, %": 100 * (ranges.excess < -0.15).mean(),
        "short by 1 m, %": 100 * (ranges.excess < -1).mean(),
    }


def powers(ranges: pd.DataFrame) -> Rows:
    ranges = ranges.reindex(columns=ranges.columns.union(["rx_power", "fp_power"]))
    first, gap = ranges.fp_power, ranges.rx_power - ranges.fp_power
    clear = ~ranges.blocked
    decades = np.log10(ranges.distance)
    swell = first - first.groupby(ranges.link).transform(lambda link: link.ewm(alpha=0.05).mean())
    return {
        "clear gap p50, dB": quantile(gap[clear], 0.5),
        "clear gap p90, dB": quantile(gap[clear], 0.9),
        "blocked gap p50, dB": quantile(gap[~clear], 0.5),
        "first path, dB/decade": slope(decades[clear], first[clear], 0.08),
        "first path spread, dB": first[clear].std(),
        "first path jitter, dB": first.groupby(ranges.link).diff()[clear].abs().mean(),
        "blocked first path, dB": quantile(first[~clear], 0.5) - quantile(first[clear], 0.5),
        "clear error, cm/dB": 100 * slope(first[clear], ranges.residual[clear], 1.0),
        "clear error in fades, cm/dB": 100 * slope(swell[clear], ranges.residual[clear], 0.5),
        "AUC of power jitter": auc(jitter(first, ranges.link), ranges.blocked),
        "AUC of gap": auc(gap, ranges.blocked),
        "AUC of weak first path": auc(-first, ranges.blocked),
        "AUC, distance removed": auc(-first - 20 * np.log10(ranges.range), ranges.blocked),
    }


def inertial(folder: Path) -> Rows:
    imu = pd.read_csv(folder / "imu.csv") if (folder / "imu.csv").exists() else pd.DataFrame()
    if imu.empty:
        return {}
    acc, gyro = imu[["ax", "ay", "az"]], imu.reindex(columns=["gx", "gy", "gz"])
    return {
        "IMU rate, Hz": 1 / imu.t.diff().mean(),
        "force spread, m/s2": np.sqrt(acc.var().mean()),
        "force jitter, m/s2": np.sqrt(acc.diff().var().mean() / 2),
        "turn spread, rad/s": np.sqrt(gyro.var().mean()),
        "turn jitter, mrad/s": 1000 * np.sqrt(gyro.diff().var().mean() / 2),
    }


def site_statistics(folders: list[Path]) -> Rows:
    every = pd.concat([load(folder) for folder in folders], ignore_index=True)
    ranges = every[every.groupby("link").range.diff() != 0].copy()
    # The lower quartile is a baseline that survives a link being blocked most of the time.
    ranges["excess"] = ranges.error - ranges.groupby("link").error.transform("quantile", 0.25)
    ranges["blocked"] = ranges.excess > BLOCKED_M
    is_clear = ranges.excess.abs() <= BLOCKED_M
    clear_errors = ranges.error.where(is_clear)
    ranges["residual"] = clear_errors - clear_errors.groupby(ranges.link).transform("median")
    errors = clear_error(ranges[is_clear]) | blocked_error(ranges) | powers(ranges)
    return timing(every) | motion(every) | inertial(folders[0]) | errors


def still_link_statistics(tables: list[Path]) -> Rows:
    """For flat tables of still links, whose baseline is that of all links labelled clear."""
    frames = [pd.read_csv(table).assign(place=table.stem) for table in tables]
    ranges = pd.concat(frames, ignore_index=True).rename(columns={"true_range": "distance"})
    ranges["link"] = ranges.place + ranges.link.astype(str)
    error = ranges.range - ranges.distance
    excess = error - error.where(ranges.label == "los").groupby(ranges.place).transform("median")
    ranges["blocked"] = excess > BLOCKED_M
    ranges["residual"] = excess.where(ranges.label == "los")
    change = error.groupby(ranges.link).diff()
    return powers(ranges) | {
        "distance p50, m": ranges.distance.median(),
        "white noise, cm": 100 * spread(change[~ranges.blocked]) / np.sqrt(2),
        "slow error, cm": 100 * spread(ranges.residual),
        "blocked, %": 100 * ranges.blocked.mean(),
        "excess p50, m": quantile(excess[ranges.blocked], 0.5),
        "excess p90, m": quantile(excess[ranges.blocked], 0.9),
        "blocked jitter, cm": 100 * quantile(change[ranges.blocked].abs(), 0.5),
    }


def real_sites(data: Path) -> Iterator[tuple[str, Rows]]:
    for site in sorted(path for path in data.iterdir() if path.is_dir()):
        folders = sorted(path.parent for path in site.glob("*/truth.csv"))
        folders = folders[:: -(-len(folders) // MAX_RECORDINGS_PER_SITE) or 1]
        yield site.name, site_statistics(folders) if folders else still_link_statistics(sorted(site.glob("*.csv")))


def simulated(binary: Path, scene: str, seed: int) -> Rows:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / scene
        command = [str(binary), "simulate", scene, "--seed", str(seed), "-o", str(folder)]
        subprocess.run(command, check=True, capture_output=True)
        return site_statistics([folder])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder of sites, each a folder of recordings with truth")
    parser.add_argument("--binary", type=Path, required=True, help="the rangefuse program")
    parser.add_argument("--sites", type=int, default=200, help="how many random sites to simulate")
    arguments = parser.parse_args()

    real = pd.DataFrame(dict(real_sites(arguments.data)))
    scenes = pd.DataFrame({scene: simulated(arguments.binary, scene, 1) for scene in ("hall", "underpass")})
    random = pd.DataFrame([simulated(arguments.binary, "random", seed) for seed in range(arguments.sites)])
    percentiles = random.quantile([0.02, 0.25, 0.5, 0.75, 0.98]).T.rename(columns=lambda share: f"p{100 * share:.0f}")
    table = pd.concat([real, real.median(axis=1).rename("real p50"), scenes, percentiles], axis=1)
    print(table.to_string(float_format=lambda value: f"{value:.{0 if abs(value) >= 100 else 2}f}", na_rep=""))
    inside = real.ge(table.p2, axis=0) & real.le(table.p98, axis=0)
    print(f"{inside.sum().sum()} of {real.notna().sum().sum()} real figures lie between p2 and p98 of the random sites")


if __name__ == "__main__":
    main()
