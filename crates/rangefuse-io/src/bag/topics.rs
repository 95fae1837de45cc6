//! Chooses a bag's topics, and says where their fields are.

use super::{
    Topic,
    definition::{bare_name, is_standard},
};
use crate::{
    ColumnMap, Findings, ReadOptions,
    error::{excerpt, listing},
};

const LINKTRACK_NODES: &str = "tag=id,anchor=nodes.id,range=nodes.dis,rx_power=nodes.rx_rssi,fp_power=nodes.fp_rssi,\
    ax=imu_acc_3d,gx=imu_gyro_3d";

/// The range messages that need no field map, by the type's name without its package.
const KNOWN_TYPES: [(&str, &str); 9] = [
    ("LinktrackNodeframe2", LINKTRACK_NODES),
    ("LinktrackNodeframe3", LINKTRACK_NODES),
    ("LinktrackTagframe0", "tag=id,range=dis_arr,ax=imu_acc_3d,gx=imu_gyro_3d"),
    ("Ranging", "tag=tagId,anchor=anchorId,range=range:mm,rx_power=rss"),
    (
        "UwbRange",
        "tag=requester_id,antenna=antenna,anchor=responder_id,range=distance,anchor_x=responder_location.x,\
         anchor_y=responder_location.y,anchor_z=responder_location.z",
    ),
    ("RangeStamped", "tag=from_id,anchor=to_id,range=range"),
    (
        "RTLSStick",
        "tag=id,anchor=ranges.id,range=ranges.range,rx_power=ranges.rxp,fp_power=ranges.fpp,valid=ranges.ra,\
         anchor_x=ranges.pos.x,anchor_y=ranges.pos.y,anchor_z=ranges.pos.z",
    ),
    ("UWB_FullRangeInfo", "anchor=responderId,range=precisionRangeMm:mm"),
    ("Tag2AnchorRanges", "tag=tag_id,range.0=dist_t2a0,range.1=dist_t2a1,range.2=dist_t2a2,range.3=dist_t2a3"),
];

/// Where the position and the attitude are in the standard messages that can be a truth.
const POSE_TYPES: [(&str, &str, &str); 5] = [
    ("PoseStamped", "pose.position", "pose.orientation"),
    ("PoseWithCovarianceStamped", "pose.pose.position", "pose.pose.orientation"),
    ("Odometry", "pose.pose.position", "pose.pose.orientation"),
    ("TransformStamped", "transform.translation", "transform.rotation"),
    ("PointStamped", "point", ""),
];

/// How to read one topic.
#[derive(Clone, Default)]
pub(super) struct Choice {
    pub topic: String,
    /// A vector is mapped by its x: to an array, or to the message that has `x`, `y` and `z`.
    pub map: ColumnMap,
    /// Whether the user gave the map, so that a field which the message lacks is an error.
    pub is_strict: bool,
    /// For messages that do not name them.
    pub tag: String,
    pub anchor: Option<String>,
    pub takes_imu: bool,
}

fn map_of(text: &str) -> ColumnMap {
    text.parse().expect("the built-in maps are well formed")
}

fn is_a(topic: &Topic, names: &[&str]) -> bool {
    is_standard(&topic.type_name) && names.contains(&bare_name(&topic.type_name))
}

fn mentions(topic: &Topic, words: &[&str]) -> bool {
    let name = topic.name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

fn known_map(topic: &Topic) -> Option<&'static str> {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let name = plain(bare_name(&topic.type_name));
    KNOWN_TYPES.iter().find(|(known, _)| plain(known) == name).map(|(_, map)| *map)
}

pub(super) fn describe<'a>(topics: impl IntoIterator<Item = &'a Topic>) -> String {
    let described =
        topics.into_iter().take(40).map(|topic| format!("{} ({})", excerpt(&topic.name), excerpt(&topic.type_name)));
    described.collect::<Vec<_>>().join(", ")
}

/// The topics that `wanted` names, each with the tag after its `=`. A name may end with `*`.
fn named<'a>(topics: &'a [Topic], wanted: &[String]) -> Result<Vec<(&'a Topic, String)>, String> {
    let mut found: Vec<(&Topic, String)> = Vec::new();
    for wanted in wanted.iter().filter(|wanted| *wanted != "-") {
        let (name, tag) = wanted.split_once('=').unwrap_or((wanted, ""));
        let pattern = name.trim_start_matches('/');
        let matches = |topic: &&Topic| {
            let name = topic.name.trim_start_matches('/');
            pattern.strip_suffix('*').map_or(name == pattern, |start| name.starts_with(start))
        };
        let before = found.len();
        found.extend(topics.iter().filter(matches).map(|topic| (topic, tag.to_owned())));
        if found.len() == before {
            return Err(format!("the bag has no topic `{}`; it has {}", excerpt(name), describe(topics)));
        }
    }
    Ok(found)
}

/// The ids in a name such as `/uwb/tof/n_4/n_5/distance` or `/dwm1001/tag/cart/to/anchor/A1/distance`.
fn ids_in(name: &str) -> (Option<&str>, Option<&str>) {
    let parts: Vec<_> = name.split('/').collect();
    let after = |word: &str| parts.windows(2).find(|pair| pair[0].eq_ignore_ascii_case(word)).map(|pair| pair[1]);
    let is_id = |part: &&&str| part.contains(|c: char| c.is_ascii_digit()) && !part.to_lowercase().starts_with("dwm");
    let mut ids = parts.iter().filter(is_id).copied().rev();
    let anchor = after("anchor").filter(|id| !["range", "distance"].contains(id)).or_else(|| ids.next());
    (after("tag").or_else(|| ids.find(|&id| Some(id) != anchor)), anchor)
}

fn automatic_range_topics<'a>(
    topics: &'a [Topic],
    map: &ColumnMap,
    has_fields: &dyn Fn(&Topic, &ColumnMap) -> bool,
) -> Vec<&'a Topic> {
    let is_one_link = |topic: &Topic| {
        is_a(topic, &["Range"]) || is_a(topic, &["Float32", "Float64"]) && mentions(topic, &["distance", "range"])
    };
    let is_uwb = |topic: &Topic| mentions(topic, &["uwb", "anchor", "dwm", "beacon"]);
    let is_other_sensor = |topic: &Topic| {
        mentions(topic, &["sonar", "ultra", "lidar", "laser", "infra", "/ir", "cliff", "alt", "height", "finder"])
    };
    let rules: [&dyn Fn(&Topic) -> bool; 4] = [
        &|topic| map.names_ranges() && has_fields(topic, map),
        &|topic| known_map(topic).is_some(),
        &|topic| is_one_link(topic) && is_uwb(topic),
        &|topic| is_a(topic, &["Range"]) && !is_other_sensor(topic),
    ];
    let rules = &rules[..if map.names_ranges() { 1 } else { 4 }];
    rules
        .iter()
        .map(|rule| topics.iter().filter(|topic| rule(topic)).collect::<Vec<_>>())
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

pub(super) fn range_topics(
    topics: &[Topic],
    options: &ReadOptions,
    has_fields: &dyn Fn(&Topic, &ColumnMap) -> bool,
) -> Result<Vec<Choice>, String> {
    let mut chosen = named(topics, &options.range_topics)?;
    if chosen.is_empty() {
        chosen.extend(
            automatic_range_topics(topics, &options.columns, has_fields)
                .into_iter()
                .map(|topic| (topic, String::new())),
        );
    }
    if chosen.is_empty() {
        return Err(format!(
            "no topic is known to hold ranges; name one with --range-topic, and its fields with --columns \
             'anchor=FIELD,range=FIELD:m'. The bag has {}",
            describe(topics)
        ));
    }
    let several = chosen.len() > 1;
    let choices = chosen.into_iter().map(|(topic, tag)| {
        let standard = if is_a(topic, &["Range"]) { "range=range" } else { "range=data" };
        let mut map = map_of(known_map(topic).unwrap_or(if is_standard(&topic.type_name) { standard } else { "" }));
        let is_strict = options.columns.names_ranges();
        if is_strict {
            map = ColumnMap::default();
        }
        map.override_with(&options.columns);
        let mut choice = Choice { topic: topic.name.clone(), map, is_strict, tag, anchor: None, takes_imu: true };
        if !choice.tag.is_empty() {
            choice.map.override_with(&map_of("tag=-"));
        }
        let (tag, anchor) = ids_in(&topic.name);
        let names_anchors = choice.map.get("anchor").is_some() || choice.map.per_anchor().next().is_some();
        let tag = if names_anchors || known_map(topic).is_some() {
            // Each topic is then one tag's.
            Some(&topic.name[..]).filter(|_| several)
        } else if is_a(topic, &["Range"]) && (anchor.is_none() || !several && tag.is_none()) {
            choice.map.override_with(&map_of("anchor=header.frame_id"));
            choice.anchor = Some(anchor.unwrap_or(&topic.name).to_owned());
            None
        } else {
            choice.anchor = Some(anchor.unwrap_or(&topic.name).to_owned());
            tag
        };
        if choice.tag.is_empty() {
            choice.tag = tag.unwrap_or_default().to_owned();
        }
        choice
    });
    Ok(choices.collect())
}

pub(super) fn imu_topics(
    topics: &[Topic],
    options: &ReadOptions,
    findings: &mut Findings,
) -> Result<Vec<Choice>, String> {
    let mut chosen = named(topics, &options.imu_topics)?;
    if options.imu_topics.is_empty() {
        chosen.extend(topics.iter().filter(|topic| is_a(topic, &["Imu"])).map(|topic| (topic, String::new())));
        if chosen.len() > 1 {
            let names = listing(chosen.drain(..).map(|(topic, _)| &topic.name));
            findings.notice(&format!("of several IMU topics none is used; choose with --imu-topic: {names}"));
        }
    }
    if chosen.iter().filter(|(_, tag)| tag.is_empty()).count() > 1 {
        return Err("several IMU topics need their tags, as in --imu-topic /imu=TAG".into());
    }
    let mut map = map_of("ax=linear_acceleration,gx=angular_velocity,qx=orientation");
    map.override_with(&options.imu_columns);
    let choice = |(topic, tag): (&Topic, _)| Choice {
        topic: topic.name.clone(),
        map: map.clone(),
        tag,
        takes_imu: true,
        ..Choice::default()
    };
    Ok(chosen.into_iter().map(choice).collect())
}

pub(super) fn truth_topics(
    topics: &[Topic],
    options: &ReadOptions,
    findings: &mut Findings,
) -> Result<Vec<Choice>, String> {
    let fields_of = |topic: &Topic| POSE_TYPES.iter().find(|(name, ..)| is_a(topic, &[name]));
    let mut chosen = named(topics, &options.truth_topics)?;
    if options.truth_topics.is_empty() {
        // Any other pose may be some program's estimate.
        let words = ["truth", "/gt", "mocap", "vicon", "vrpn", "optitrack", "qualisys"];
        let likely = topics.iter().filter(|topic| fields_of(topic).is_some() && mentions(topic, &words));
        chosen.extend(likely.map(|topic| (topic, String::new())));
        if chosen.len() > 1 {
            let names = listing(chosen.drain(..).map(|(topic, _)| &topic.name));
            findings.notice(&format!("of several possible truths none is used; choose with --truth-topic: {names}"));
        }
    }
    let choice = |(topic, tag): (&Topic, _)| {
        let (_, position, attitude) = fields_of(topic).ok_or_else(|| {
            format!("{} is no truth, which is one of {}", describe([topic]), listing(POSE_TYPES.map(|(name, ..)| name)))
        })?;
        Ok(Choice {
            topic: topic.name.clone(),
            map: map_of(&format!("x={position},qx={attitude}")),
            tag,
            ..Choice::default()
        })
    };
    chosen.into_iter().map(choice).collect()
}
