"""The ROS 2 output, as Cyclone DDS reads it.

The feature `ros2` would build Burn a second time, so the service under test is the example that needs no Burn:
`cargo build -p rangefuse-live --features ros2 --example embed`.
"""

import json
import math
import socket
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import array, float64, int32, uint32
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from interop.conftest import Serve, feed, samples

EXAMPLE = Path(__file__).parents[1] / "target/debug/examples/embed"
DOMAIN = 42
ON_LOOPBACK = """<CycloneDDS><Domain>
  <General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces><AllowMulticast>false</AllowMulticast></General>
  <Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>
</Domain></CycloneDDS>"""


@dataclass
class Header(IdlStruct):
    sec: int32
    nanosec: uint32
    frame_id: str


@dataclass
class PoseWithCovariance(IdlStruct):
    position: array[float64, 3]
    orientation: array[float64, 4]
    covariance: array[float64, 36]


@dataclass
class TwistWithCovariance(IdlStruct):
    linear: array[float64, 3]
    angular: array[float64, 3]
    covariance: array[float64, 36]


@dataclass
class Odometry(IdlStruct, typename="nav_msgs::msg::dds_::Odometry_"):  # type: ignore[call-arg]
    header: Header
    child_frame_id: str
    pose: PoseWithCovariance
    twist: TwistWithCovariance


def test_cyclone_reads_the_odometry(serve: Serve) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("DDS opens ports on every interface, so this test runs only in a network namespace of its own")
    service = serve("anchors.csv", "-", "-", f"ros2://?domain={DOMAIN}", program=[str(EXAMPLE)])
    domain = Domain(DOMAIN, ON_LOOPBACK)
    participant = DomainParticipant(DOMAIN)
    reader = DataReader(participant, Topic(participant, "rt/rangefuse/tag_cartZ2F1/odom", Odometry))
    received: list[Any] = []
    for cycle in range(200):
        assert service.poll() is None, service.communicate()[1]
        feed(service, samples("cart/1", range(cycle, cycle + 1)))
        time.sleep(0.1)
        received += reader.take()
        if len(received) >= 10:
            break
    message = received[-1]
    estimates = [json.loads(line) for line in service.communicate()[0].splitlines()]
    ours = next(one for one in estimates if abs(one["t"] - message.header.sec - message.header.nanosec / 1e9) < 1e-3)

    assert (message.header.frame_id, message.child_frame_id) == ("map", "tag_cartZ2F1")
    assert message.pose.position == pytest.approx([ours[axis] for axis in "xyz"], abs=1e-5)
    covariance = np.reshape(message.pose.covariance, (6, 6))[:2, :2].ravel()
    assert covariance == pytest.approx([ours[key] for key in ["var_x", "cov_xy", "cov_xy", "var_y"]], rel=1e-5)
    yaw = 2 * math.atan2(*message.pose.orientation[2:])
    velocity = complex(*message.twist.linear[:2]) * complex(math.cos(yaw), math.sin(yaw))
    assert velocity == pytest.approx(complex(ours["vx"], ours["vy"]), abs=1e-5)
    del reader, participant, domain
