"""Make the reference vectors for a study's statistics, with SciPy.

python references/paired_tests.py
"""

import json
from pathlib import Path

import numpy as np
from scipy import stats

OUTPUT = Path(__file__).resolve().parents[1] / "crates/rangefuse-lab/tests/vectors/paired_tests.json"


def case(count: int, shift: float) -> dict[str, list[float]]:
    random = np.random.default_rng(count)
    first = random.normal(0.05, 0.01, count).round(5)
    second = (first + random.normal(shift, 0.003, count)).round(5)
    test = stats.ttest_rel(first, second)
    expected = [first.mean(), first.std(ddof=1), test.statistic, test.pvalue]
    return {"first": first.tolist(), "second": second.tolist(), "expected": expected}


if __name__ == "__main__":
    cases = [case(count, shift) for count in (2, 3, 6, 20) for shift in (0.0, -0.004, 0.1)]
    OUTPUT.write_text(json.dumps(cases, separators=(",", ":")) + "\n")
