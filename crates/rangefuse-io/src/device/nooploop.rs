//! Nooploop's LinkTrack: binary frames that end with the sum of their bytes.

use rangefuse_core::{Imu, Range, Sample, Vec3};

use super::{
    context::{Context, Pace},
    fields::{numbered, plausible},
};

const ROLE_ANCHOR: u8 = 1;
const ROLE_TAG: u8 = 2;
const LAST_ROLE: u8 = 6;
const FIXED_FRAME_BYTES: usize = 128;

/// Where the fields of a frame with a list of nodes are.
struct NodeFrame {
    system_time: usize,
    local_time: usize,
    count: usize,
    node_bytes: usize,
    gyro: Option<usize>,
}

const NODE_FRAME_2: NodeFrame =
    NodeFrame { system_time: 6, local_time: 102, count: 118, node_bytes: 13, gyro: Some(40) };
const NODE_FRAME_3: NodeFrame = NodeFrame { system_time: 10, local_time: 6, count: 20, node_bytes: 7, gyro: None };

enum Start {
    Frame(usize),
    Incomplete,
    None,
}

/// Decodes and removes every frame that is whole. Nothing is escaped, so after a bad one the search moves on a byte.
pub(super) fn drain_frames(bytes: &mut Vec<u8>, at_end: bool, context: &mut Context, samples: &mut Vec<Sample>) {
    let mut at = 0;
    while at < bytes.len() {
        match frame_at(&bytes[at..]) {
            Start::Frame(length) => {
                context.ranges.clear();
                context.in_damage = false;
                if decode(&bytes[at..at + length], context, samples).is_none() {
                    context.findings.skip("damaged records", 1);
                }
                at += length;
            }
            Start::Incomplete if !at_end => break,
            _ => {
                let is_new = !std::mem::replace(&mut context.in_damage, true);
                context.findings.skip("stretches of bytes that are no frame", is_new.into());
                at += 1;
            }
        }
    }
    bytes.drain(..at);
}

fn frame_at(bytes: &[u8]) -> Start {
    let length = match *bytes {
        [0x55, 1, ..] | [0x54, 0, ..] => FIXED_FRAME_BYTES,
        [0x55, kind @ (4 | 5), low, high, ..] => {
            let layout = if kind == 4 { NODE_FRAME_2 } else { NODE_FRAME_3 };
            let Some(&count) = bytes.get(layout.count) else { return Start::Incomplete };
            let length = usize::from(u16::from_le_bytes([low, high]));
            if length != layout.count + 2 + layout.node_bytes * usize::from(count) {
                return Start::None;
            }
            length
        }
        [0x54 | 0x55] | [0x55, 4 | 5, ..] => return Start::Incomplete,
        _ => return Start::None,
    };
    match bytes.get(..length).and_then(<[u8]>::split_last) {
        Some((&sum, body)) if sum_of(body) == sum && !holds_next_frame(&bytes[..length]) => Start::Frame(length),
        Some(_) => Start::None,
        None => Start::Incomplete,
    }
}

fn sum_of(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, &byte| sum.wrapping_add(byte))
}

/// One cut frame in 256 gets a right sum from the frame after it, which begins with the same kind, role and id.
fn holds_next_frame(frame: &[u8]) -> bool {
    let sender = if frame[1] == 1 { 2..4 } else { 4..6 };
    let mut starts = memchr::memchr_iter(0x55, &frame[1..]).map(|at| &frame[at + 1..]);
    starts.any(|inner| inner.starts_with(&frame[..2]) && inner.get(sender.clone()) == frame.get(sender.clone()))
}

fn word(frame: &[u8], at: usize) -> u32 {
    u32::from_le_bytes([frame[at], frame[at + 1], frame[at + 2], frame[at + 3]])
}

/// From a signed 24-bit count of millimetres.
fn metres(frame: &[u8], at: usize) -> f64 {
    f64::from(i32::from_le_bytes([0, frame[at], frame[at + 1], frame[at + 2]]) >> 8) / 1e3
}

/// The system's clock is shared by all nodes, but stands at zero outside a network.
fn pace(frame: &[u8], system_time: usize, local_time: usize) -> Pace {
    Pace::Millis(Some(word(frame, system_time)).filter(|&millis| millis != 0).unwrap_or(word(frame, local_time)))
}

/// The accelerometer follows the gyro. Models without an IMU send zeros.
fn imu(frame: &[u8], gyro: usize) -> Option<Imu> {
    let vector = |at: usize| Vec3::from([0, 4, 8].map(|axis| f64::from(f32::from_bits(word(frame, at + axis)))));
    let (gyro, acc) = (vector(gyro), vector(gyro + 12));
    let is_real = acc != Vec3::zeros() && acc.iter().chain(&gyro).all(|value| value.abs() < 1e4);
    is_real.then(|| Imu { acc_body_mps2: acc, gyro_body_radps: Some(gyro), ..Imu::default() })
}

fn decode(frame: &[u8], context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    match frame[1] {
        0 => settings(frame, context),
        1 => {
            for slot in (0..8).take_while(|_| frame[3] <= LAST_ROLE) {
                context.ranges.push(Range::new(numbered(slot), plausible(metres(frame, 22 + 3 * slot as usize))?));
            }
            context.ranges.first()?;
            context.cycle(frame, &numbered(frame[2].into()), pace(frame, 112, 108), imu(frame, 46), samples);
        }
        4 => nodes(frame, &NODE_FRAME_2, context, samples)?,
        _ => nodes(frame, &NODE_FRAME_3, context, samples)?,
    }
    Some(())
}

/// The reply to a request for the settings, which holds the anchors' positions.
fn settings(frame: &[u8], context: &mut Context) {
    const UNSET_M: f64 = -8_388.0;
    for slot in 0..10 {
        let position = Vec3::from([0, 3, 6].map(|axis| metres(frame, 37 + 9 * slot as usize + axis)));
        // The request is the same frame, full of zeros.
        if position.x != UNSET_M && frame[37..127] != [0; 90] {
            context.anchors.replace(&numbered(slot), position);
        }
    }
}

fn nodes(frame: &[u8], layout: &NodeFrame, context: &mut Context, samples: &mut Vec<Sample>) -> Option<()> {
    let (role, id) = (frame[4], u32::from(frame[5]));
    let nodes = frame[layout.count + 1..frame.len() - 1].chunks(layout.node_bytes);
    if role > LAST_ROLE || nodes.clone().any(|node| plausible(metres(node, 2)).is_none()) {
        return None;
    }
    let power = |value: u8| (value != 0).then(|| f64::from(value) / -2.0);
    let range_to = |anchor: u32, node: &[u8]| Range {
        anchor: numbered(anchor),
        range_m: metres(node, 2),
        fp_power_dbm: power(node[5]),
        rx_power_dbm: power(node[6]),
    };
    let pace = pace(frame, layout.system_time, layout.local_time);
    if role != ROLE_ANCHOR {
        let anchors = nodes.filter(|node| node[0] != ROLE_TAG);
        context.ranges.extend(anchors.map(|node| range_to(node[1].into(), node)));
        context.cycle(frame, &numbered(id), pace, layout.gyro.and_then(|gyro| imu(frame, gyro)), samples);
    } else if let Some(time) = context.time_of(frame, &format!("anchor {id}").as_str().into(), pace) {
        // An anchor lists the nodes that ranged to it.
        for node in nodes {
            if node[0] == ROLE_ANCHOR {
                context.findings.anchor_range(time, numbered(node[1].into()), range_to(id, node));
            } else {
                context.ranges.push(range_to(id, node));
                context.emit(time, &numbered(node[1].into()), samples);
            }
        }
    }
    Some(())
}
