//! Runs a scene: every sensor of every tag, merged in time order.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    sync::Arc,
};

use rangefuse_core::{Anchor, Reading, Recording, Rotation, Sample, Site, TagId, Timestamp, TruthPoint};

use super::{
    RangeLabel, Scene, SceneError, Tag,
    channel::{Channel, Station, Surroundings},
    imu::ImuSensor,
    noise::Seed,
    obstacles::Obstacle,
    ranging::Ranger,
    rounded_rotation,
    route::{Floor, Route},
    six_decimals,
    trajectory::Trajectory,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A range has a label; an IMU sample has none.
    Sample(Sample, Option<RangeLabel>),
    Truth(TruthPoint),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Truth,
    Imu,
    Radio,
}

struct TagRun {
    id: TagId,
    trajectory: Trajectory,
    ranger: Ranger,
    imu: Option<ImuSensor>,
    truth_points: u64,
}

/// One walk through a scene: an iterator over its events in time order, in constant memory.
pub struct Simulation {
    site: Site,
    stations: Vec<Station>,
    floor: Arc<Floor>,
    people: Vec<Route>,
    tags: Vec<TagRun>,
    /// When each source of each tag is next due.
    agenda: BinaryHeap<Reverse<(Timestamp, usize, Source)>>,
    end: Timestamp,
    truth_rate_hz: f64,
}

/// Whole microseconds, as devices stamp their samples.
fn stamp(time_s: f64) -> Timestamp {
    Timestamp::from_nanos((time_s * 1e6 + 0.5) as i64 * 1000)
}

impl Simulation {
    /// The same scene and seed give the same events. Another seed gives another walk through the same site.
    pub fn new(scene: &Scene, walk_seed: u64) -> Result<Self, SceneError> {
        scene.validate()?;
        let site_seed = Seed(scene.site_seed).of("site");
        let walk_seed = Seed(site_seed.0 ^ walk_seed).of("walk");
        let stations: Vec<_> =
            scene.named_anchors().map(|(id, anchor)| Station::new(&id, &anchor, &scene.bias, site_seed)).collect();
        let anchors = stations.iter().map(|station| Anchor::new(station.id.clone(), station.stated_m)).collect();
        let floor = Arc::new(Floor { corners_m: scene.floor_m(), obstacles: Obstacle::all_of(scene) });

        let mut people = Vec::new();
        for group in &scene.people {
            let (route_m, speed_mps) = (group.route_m.clone(), group.speed_mps);
            let plan = Arc::new(Tag { route_m, speed_mps, route_spread_m: 0.3, wait_s: 0.0, ..Tag::default() });
            for member in 0..group.count {
                people.push(Route::new(plan.clone(), floor.clone(), member, walk_seed.of("person").nth(people.len())));
            }
        }

        let plans: Vec<_> = scene.tags.iter().cloned().map(Arc::new).collect();
        let mut copies = vec![0; plans.len()];
        let (mut tags, mut agenda) = (Vec::new(), BinaryHeap::new());
        for (index, (id, plan_index)) in scene.named_tags().enumerate() {
            let (plan, made, seed) = (&plans[plan_index], site_seed.of("tag").nth(index), walk_seed.nth(index));
            let route = Route::new(plan.clone(), floor.clone(), copies[plan_index], seed.of("route"));
            copies[plan_index] += 1;
            // Tags take turns on the air.
            let phase = (index as f64 * 0.618_034).fract();
            let mut tag = TagRun {
                id: id.as_str().into(),
                trajectory: Trajectory::new(plan.clone(), route, seed.of("sway")),
                ranger: Ranger::new(scene.radio.clone(), Channel::new(scene, plan, &stations, made), phase, seed),
                imu: plan.imu.as_ref().map(|device| ImuSensor::new(device, made.of("imu"), seed.of("imu"))),
                truth_points: 0,
            };
            agenda.push(Reverse((stamp(0.0), index, Source::Truth)));
            agenda.push(Reverse((stamp(tag.ranger.due_s()), index, Source::Radio)));
            agenda.extend(tag.imu.as_mut().map(|imu| Reverse((stamp(imu.schedule()), index, Source::Imu))));
            tags.push(tag);
        }
        Ok(Self {
            site: Site::new(anchors).expect("a valid scene's anchors have distinct ids"),
            stations,
            floor,
            people,
            tags,
            agenda,
            end: stamp(scene.duration_s),
            truth_rate_hz: scene.truth_rate_hz,
        })
    }

    /// The anchors as a user would know them: at their stated positions, without their offsets.
    pub fn site(&self) -> &Site {
        &self.site
    }

    pub fn into_recording(self) -> Recording {
        self.collect_recording(|_| ())
    }

    /// The recording, and one label for each of its ranges, in their order.
    pub fn into_labelled(self) -> (Recording, Vec<RangeLabel>) {
        let mut labels = Vec::new();
        (self.collect_recording(|label| labels.extend(label)), labels)
    }

    fn collect_recording(mut self, mut keep: impl FnMut(Option<RangeLabel>)) -> Recording {
        let mut recording = Recording { site: std::mem::take(&mut self.site), ..Recording::default() };
        for event in self {
            match event {
                Event::Sample(sample, label) => {
                    recording.samples.push(sample);
                    keep(label);
                }
                Event::Truth(point) => recording.truth.push(point),
            }
        }
        recording
    }
}

impl Iterator for Simulation {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        loop {
            let mut due = self.agenda.peek_mut()?;
            let Reverse((time, index, source)) = *due;
            if time > self.end {
                return None;
            }
            let (tag, time_s) = (&mut self.tags[index], time.seconds());
            let pose = tag.trajectory.pose(time_s);
            let sample = |reading, label| Event::Sample(Sample { time, tag: tag.id.clone(), reading }, label);
            let (event, next) = match (source, &mut tag.imu) {
                (Source::Imu, Some(imu)) => {
                    (Some(sample(Reading::Imu(imu.read(time_s, pose)), None)), stamp(imu.schedule()))
                }
                (Source::Radio, _) => {
                    let (stations, obstacles) = (&self.stations[..], &self.floor.obstacles[..]);
                    let around = &mut Surroundings { stations, obstacles, people: &mut self.people };
                    let range = tag.ranger.range(time_s, pose, around);
                    (range.map(|(range, label)| sample(Reading::Range(range), Some(label))), stamp(tag.ranger.due_s()))
                }
                (_, imu) => {
                    let carrier_from_body = imu.as_ref().map_or_else(Rotation::identity, |imu| imu.carrier_from_body);
                    tag.truth_points += 1;
                    let point = TruthPoint {
                        time,
                        tag: tag.id.clone(),
                        xy_site_m: pose.antenna_site_m.xy().map(six_decimals),
                        z_site_m: Some(six_decimals(pose.antenna_site_m.z)),
                        site_from_body: Some(rounded_rotation(pose.site_from_carrier * carrier_from_body)),
                    };
                    // The last point is at the very end, so that the truth covers every sample.
                    (Some(Event::Truth(point)), stamp(tag.truth_points as f64 / self.truth_rate_hz).min(self.end))
                }
            };
            if source == Source::Truth && time == self.end {
                PeekMut::pop(due);
            } else {
                due.0.0 = next;
            }
            if event.is_some() {
                return event;
            }
        }
    }
}
