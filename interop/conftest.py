"""A room with four anchors, and `rangefuse serve` in it. RANGEFUSE names the binary, if not the release build."""

import json
import math
import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pytest

BINARY = Path(os.environ.get("RANGEFUSE", Path(__file__).parents[1] / "target/release/rangefuse")).resolve()
ANCHORS = {"A0": (0, 0, 3), "A1": (20, 0, 0), "A2": (20, 8, 3), "A3": (0, 8, 0)}
HEIGHT_M = 1.2
VELOCITY_MPS = (0.8, 0.3)
#: 2027-01-02 10:15:30 UTC
START_S = 1_798_884_930
SERVE = (str(BINARY), "serve", "--anchors=anchors.csv", f"--height={HEIGHT_M}", "--input=-")

Service = subprocess.Popen[bytes]
Serve = Callable[..., Service]


def samples(tag: str, cycles: range, shift_m: float = 0, start_s: float = START_S) -> bytes:
    """Exact ranges at 10 Hz of a tag that walks in a straight line from (2, 2)."""
    lines = []
    for cycle in cycles:
        place = (2 + shift_m + VELOCITY_MPS[0] * cycle / 10, 2 + VELOCITY_MPS[1] * cycle / 10, HEIGHT_M)
        for anchor, position in ANCHORS.items():
            sample = {"t": start_s + cycle / 10, "tag": tag, "anchor": anchor, "range": math.dist(place, position)}
            lines.append(json.dumps(sample) + "\n")
    return "".join(lines).encode()


def feed(service: Service, text: bytes) -> None:
    assert service.stdin
    service.stdin.write(text)
    service.stdin.flush()


def map_url(service: Service) -> str:
    assert service.stderr
    return next(found[1] for line in service.stderr if (found := re.search(r"the map is at (\S+/)", line.decode())))


@pytest.fixture
def serve(tmp_path: Path) -> Iterator[Serve]:
    rows = "".join(f"{anchor},{x},{y},{z}\n" for anchor, (x, y, z) in ANCHORS.items())
    (tmp_path / "anchors.csv").write_text("anchor,x,y,z\n" + rows)
    started: list[Service] = []

    def start(*options: str, program: Sequence[str] = SERVE) -> Service:
        pipe = subprocess.PIPE
        started.append(subprocess.Popen([*program, *options], cwd=tmp_path, stdin=pipe, stdout=pipe, stderr=pipe))
        return started[-1]

    yield start
    for service in started:
        service.kill()
        service.wait()
