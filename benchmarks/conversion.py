"""Time `rangefuse convert` on made-up logs of each kind, beside pandas and rosbags where they read that kind.

python -m benchmarks.conversion
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from rosbags.highlevel import AnyReader
from rosbags.rosbag1 import Writer
from rosbags.typesys import Stores, get_typestore

from benchmarks.timing import DEFAULT_BINARY, best_times, run

ANCHORS = {"1A2B": "0.00,0.00,2.50", "2B3C": "9.00,0.00,2.50", "3C4D": "9.00,8.00,2.50", "4D5E": "0.00,8.00,2.50"}


def haoru_mc(n: int, cm: list[int]) -> str:
    return f"mc 00 {' '.join(f'{10 * c:08x}' for c in cm)} {n % 65536:04x} {n % 256:02x} {n * 100:08x} t0:0 1f40\r\n"


def haoru_mi(n: int, cm: list[int]) -> str:
    imu = ",".join(f"{value / 7e3:.6f}" for value in [cm[0], -cm[1], 68_000 + cm[2], cm[3], -cm[0], cm[1]])
    return f"mi,{n / 10:.3f},{','.join(f'{c / 100:.2f}' for c in cm)},{imu},T0\r\n"


def dwm1001_lec(n: int, cm: list[int]) -> str:
    anchors = [f"AN{slot},{name},{at},{cm[slot] / 100:.2f}" for slot, (name, at) in enumerate(ANCHORS.items())]
    return f"{1_700_000_000_000 + n * 100},DIST,4,{','.join(anchors)},POS,1.95,1.85,0.98,50\r\n"


def dwm1001_les(n: int, cm: list[int]) -> str:
    anchors = [f"{name}[{at}]={c / 100:.2f}" for c, (name, at) in zip(cm, ANCHORS.items(), strict=True)]
    return f"{' '.join(anchors)} le_us=2900 est[1.95,1.85,0.98,50]\r\n"


def dwm3001(n: int, cm: list[int]) -> str:
    head = f"SESSION_INFO_NTF: {{session_handle=1, sequence_number={n}, block_index={n}, n_measurements=4"
    parts = [f'\r\n\r [mac_address=0x000{slot}, status="SUCCESS", distance[cm]={c}]' for slot, c in enumerate(cm)]
    return f"{head}{';'.join(parts)}}}\r\n"


def mauwb(n: int, cm: list[int]) -> str:
    powers = "-78.10,-80.25,-81.50,-83.00,0.00,0.00,0.00,0.00"
    return f"AT+RANGE=tid:0,mask:0F,seq:{n % 256},range:({','.join(map(str, cm))},0,0,0,0),rssi:({powers})\r\n"


def makerfabs(n: int, cm: list[int]) -> str:
    return "".join(f"from: 1A8{at}\t Range: {c / 100:.2f} m\t RX power: -80.51 dBm\r\n" for at, c in enumerate(cm))


def json_lines(n: int, cm: list[int]) -> str:
    samples = [{"t": n / 10, "tag": "a", "anchor": name, "range": c / 100} for name, c in zip(ANCHORS, cm, strict=True)]
    return "".join(json.dumps(sample, separators=(",", ":")) + "\n" for sample in samples)


def table(n: int, cm: list[int]) -> str:
    rows = [
        f"{1_700_000_000 + n / 10:.3f},{name},{c / 100:.3f},-80.5,-83.25\n" for name, c in zip(ANCHORS, cm, strict=True)
    ]
    return ("" if n else "t,anchor,range,rx_power,fp_power\n") + "".join(rows)


def wide_table(n: int, cm: list[int]) -> str:
    return ("" if n else "t,A0,A1,A2,A3\n") + f"{n / 10:.3f},{','.join(f'{c / 100:.3f}' for c in cm)}\n"


def write_log(cycle: Callable[[int, list[int]], str], path: Path, size: int) -> None:
    ranges_cm = np.random.default_rng(0).integers(100, 1500, (9973, 4)).tolist()
    with path.open("w", newline="") as file:
        n = 0
        while size > 0:
            size -= file.write(cycle(n, ranges_cm[n % len(ranges_cm)]))
            n += 1


def write_bag(path: Path, size: int) -> None:
    store = get_typestore(Stores.ROS1_NOETIC)
    name = "std_msgs/msg/Float64"
    messages = [store.serialize_ros1(store.types[name](cm / 100), name) for cm in range(100, 1500)]
    with Writer(path) as bag:
        topics = [bag.add_connection(f"/uwb/anchor/{anchor}/distance", name, typestore=store) for anchor in ANCHORS]
        for n in range(size // 66):
            bag.write(topics[n % 4], 10**18 + n * 25_000_000, messages[n % len(messages)])


def pandas_table(path: Path, output: Path) -> None:
    pd.read_csv(path).to_csv(output, index=False)


def pandas_json(path: Path, output: Path) -> None:
    pd.read_json(path, lines=True).to_csv(output, index=False)


def pandas_lec(path: Path, output: Path) -> None:
    wide = pd.read_csv(path, header=None)
    slots = [pd.DataFrame({"t": wide[0] / 1e3, "anchor": wide[at], "range": wide[at + 4]}) for at in range(4, 28, 6)]
    pd.concat(slots).sort_index(kind="stable").to_csv(output, index=False)


def rosbags_bag(path: Path, output: Path) -> None:
    with AnyReader([path]) as bag, output.open("w") as file:
        for link, nanos, raw in bag.messages():
            file.write(f"{nanos / 1e9},{link.topic.split('/')[3]},{bag.deserialize(raw, link.msgtype).data}\n")


def peak_megabytes(*command: object) -> float:
    """GNU time starts the command from a small process; a child of Python would inherit Python's peak."""
    words = ["/usr/bin/time", "--format=%M", *map(str, command)]
    return int(subprocess.run(words, check=True, capture_output=True, text=True).stderr.split()[-1]) / 1e3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=20)
    parser.add_argument("--binary", type=Path, default=DEFAULT_BINARY)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    logs = [haoru_mc, haoru_mi, dwm1001_lec, dwm1001_les, dwm3001, mauwb, makerfabs, json_lines, table, wide_table]
    writers: dict[str, Callable[[Path, int], None]] = {log.__name__: partial(write_log, log) for log in logs}
    peers = {"dwm1001_lec": pandas_lec, "json_lines": pandas_json, "table": pandas_table, "ros1.bag": rosbags_bag}
    print(f"{'input':15}{'peak MB':>12}{'MB/CPU s':>12}{'peer':>12}")
    for name, write in {**writers, "ros1.bag": write_bag}.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / name
            write(path, options.megabytes * 10**6)
            command = [options.binary, "convert", path, "-o", Path(folder) / "recording"]
            jobs: dict[str, Callable[[], object]] = {"convert": partial(run, *command)}
            if name in peers and not options.no_peers:
                jobs["peer"] = partial(peers[name], path, Path(folder) / "peer.csv")
            speeds = [path.stat().st_size / 1e6 / seconds for seconds in best_times(jobs, options.rounds).values()]
            print(f"{name:15}" + "".join(f"{value:12.1f}" for value in [peak_megabytes(*command), *speeds]), flush=True)


if __name__ == "__main__":
    main()
