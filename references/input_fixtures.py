"""Writes the small bags and the workbook that rangefuse-io's tests read, with rosbags and openpyxl."""

import datetime
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

FIXTURES = Path(__file__).resolve().parents[1] / "crates/rangefuse-io/tests/fixtures"
DEFINITIONS = {
    "nlink_parser/msg/LinktrackNode2": "uint8 role\nuint8 id\nfloat32 dis\nfloat32 fp_rssi\nfloat32 rx_rssi",
    "nlink_parser/msg/LinktrackNodeframe3": "uint8 role\nuint8 id\nuint32 local_time\nLinktrackNode2[] nodes",
    "demo_msgs/msg/Link": "string name\nint32 far",
    "demo_msgs/msg/Custom": "uint8 LIMIT=4\nbool flag\nuint64 tick\nLink[] links\nfloat64[] spare\nint16[3] slots",
}


def messages(store: Any, is_ros1: bool) -> Iterator[tuple[str, int, Any]]:
    """Each message with its topic and the time at which it is recorded, a quarter of a second after its stamp."""

    def make(name: str, *fields: object) -> Any:
        return store.types[name.replace("/", "/msg/")](*fields)

    for step in range(3):
        stamp = make("builtin_interfaces/Time", 100 + step, 250_000_000)
        header = make("std_msgs/Header", *([step] if is_ros1 else []), stamp, "frame")
        upright = make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
        gyro, acc = make("geometry_msgs/Vector3", 0.0, 0.0, 0.5), make("geometry_msgs/Vector3", 0.0, 0.0, 9.81)
        nodes = [make("nlink_parser/LinktrackNode2", 1, *node, -82.0, -80.0) for node in [(1, 3.23), (2, 4.5)]]
        pose = make("geometry_msgs/Pose", make("geometry_msgs/Point", float(step), 0.0, 1.5), upright)
        links = [make("demo_msgs/Link", "left", 1250), make("demo_msgs/Link", "right", 2500)]
        slots = np.array([150, -1, 250], dtype=np.int16)
        for topic, message in {
            "/imu": make("sensor_msgs/Imu", header, upright, np.zeros(9), gyro, np.zeros(9), acc, np.zeros(9)),
            "/nlink": make("nlink_parser/LinktrackNodeframe3", 2, 7, step, nodes),
            "/ground_truth": make("geometry_msgs/PoseStamped", header, pose),
            "/uwb/tag/cart/anchor/A1": make("sensor_msgs/Range", header, 0, 0.0, 0.0, 50.0, 1.5),
            "/uwb/tag/cart/anchor/A2": make("sensor_msgs/Range", header, 0, 0.0, 0.0, 50.0, 2.5),
            "/custom": make("demo_msgs/Custom", True, 5000 + 100 * step, links, np.zeros(step), slots),
        }.items():
            yield topic, (100 + step) * 10**9 + 500_000_000, message


def fill(writer: Any, is_ros1: bool) -> None:
    store = get_typestore(Stores.ROS1_NOETIC if is_ros1 else Stores.ROS2_HUMBLE)
    for name, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, name))
    serialise = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    connections = {}
    with writer:
        for topic, nanos, message in messages(store, is_ros1):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(connections[topic], nanos, serialise(message, message.__msgtype__))


def write_bags(scratch: Path) -> None:
    for name in ["plain", "bz2", "lz4"]:
        old = rosbag1.Writer(scratch / f"{name}.bag")
        if name != "plain":
            old.set_compression(rosbag1.Writer.CompressionFormat[name.upper()])
        fill(old, is_ros1=True)
        shutil.copy(scratch / f"{name}.bag", FIXTURES)
    for name in ["plain.db3", "plain.mcap", "zstd.mcap"]:
        plugin = rosbag2.StoragePlugin.MCAP if name.endswith("mcap") else rosbag2.StoragePlugin.SQLITE3
        new = rosbag2.Writer(scratch / name, version=9, storage_plugin=plugin)
        if name.startswith("zstd"):
            new.set_compression(rosbag2.CompressionMode.STORAGE, rosbag2.CompressionFormat.ZSTD)
        fill(new, is_ros1=False)
        shutil.copy(next((scratch / name).glob(f"*{Path(name).suffix}")), FIXTURES / name)
    sqlite3.connect(FIXTURES / "plain.db3").executescript("DELETE FROM metadata; PRAGMA page_size = 512; VACUUM")


def write_workbook() -> None:
    workbook = openpyxl.Workbook()
    anchors, ranges = workbook.create_sheet("Anchors"), workbook.create_sheet("Ranges")
    for row in [["anchor", "x", "y"], ["A1", 0, 0], ["A2", 6.5, 0]]:
        anchors.append(row)
    start = datetime.datetime(2024, 5, 1, 23, 59, 59, 950_000)
    rows: list[list[object]] = [["A walk"], [], [None, "Time", "A1 (m)", "A2 (m)"], [None, start, 3.125, 4.5]]
    for cells in [*rows, [None, start + datetime.timedelta(seconds=0.1), 3.25]]:
        ranges.append(cells)
    workbook.save(FIXTURES / "walk.xlsx")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        write_bags(Path(folder))
    write_workbook()
