//! A point that moves along straight legs and stops now and then. People are such points; tags follow one.

use std::sync::Arc;

use rangefuse_core::{Vec2, Vec3};

use super::{
    Carrier, Tag,
    noise::{Seed, Stream},
    obstacles::{Obstacle, Sight},
};

/// Where one can go.
pub(super) struct Floor {
    pub corners_m: [Vec2; 2],
    pub obstacles: Vec<Obstacle>,
}

impl Floor {
    /// In a maze, the last try goes through a wall rather than leave someone stuck.
    const TRIES: usize = 12;

    fn is_open(&self, from_m: Vec2, to_m: Vec2, margin_m: f64) -> bool {
        let way = Sight::new(from_m.push(0.0), to_m.push(0.0));
        !self.obstacles.iter().any(|obstacle| obstacle.comes_within(&way, margin_m))
    }

    fn anywhere(&self, random: &mut Stream) -> Vec2 {
        let [low, high] = self.corners_m;
        Vec2::new(random.uniform(low.x, high.x), random.uniform(low.y, high.y))
    }

    fn start(&self, random: &mut Stream) -> Vec2 {
        let open =
            (0..Self::TRIES).map(|_| self.anywhere(random)).find(|at| self.is_open(*at, at.add_scalar(0.01), 0.2));
        open.unwrap_or_else(|| self.anywhere(random))
    }

    /// The end of a leg of at most about `longest_m`, which tends to carry on along `course`.
    fn onward(&self, from_m: Vec2, course: Vec2, longest_m: f64, random: &mut Stream) -> Vec2 {
        let mut to_m = from_m;
        for tried in 0..Self::TRIES {
            let step_m = (self.anywhere(random) - from_m).cap_magnitude(longest_m * random.uniform(0.2, 1.0));
            to_m = from_m + step_m;
            let turns_back = tried < 3 && step_m.dot(&course) < -0.3 * step_m.norm();
            if !turns_back && self.is_open(from_m, to_m, 0.15) {
                break;
            }
        }
        to_m
    }
}

pub(super) struct Route {
    plan: Arc<Tag>,
    floor: Arc<Floor>,
    random: Stream,
    points_passed: usize,
    from_m: Vec3,
    to_m: Vec3,
    depart_s: f64,
    arrive_s: f64,
}

impl Route {
    /// Sets off from the point `first_point` of the plan's route, if it has one.
    pub fn new(plan: Arc<Tag>, floor: Arc<Floor>, first_point: usize, seed: Seed) -> Self {
        let mut random = seed.stream();
        let start_m = match plan.route_m.as_slice() {
            [] => floor.start(&mut random),
            points => points[first_point % points.len()].into(),
        };
        let at_m = start_m.push(plan.height_m);
        let stays = plan.carrier == Carrier::Still || plan.route_m.len() == 1;
        let wait_s = if stays { f64::INFINITY } else { plan.wait_s };
        let mut route = Self {
            plan,
            floor,
            random,
            points_passed: first_point,
            from_m: at_m,
            to_m: at_m,
            depart_s: wait_s,
            arrive_s: wait_s,
        };
        if !stays {
            route.begin_leg(0.0);
        }
        route
    }

    /// Times may not decrease from call to call.
    pub fn position_m(&mut self, time_s: f64) -> Vec3 {
        while time_s >= self.arrive_s {
            let stops = self.random.chance(self.plan.stop_share);
            let stop_s = if stops { self.random.exponential(self.plan.stop_s) } else { 0.0 };
            self.begin_leg(stop_s);
        }
        if time_s <= self.depart_s {
            return self.from_m;
        }
        self.from_m.lerp(&self.to_m, (time_s - self.depart_s) / (self.arrive_s - self.depart_s))
    }

    /// The direction of the current leg, which may still have to begin.
    pub fn course(&self) -> Vec2 {
        (self.to_m - self.from_m).xy().try_normalize(1e-9).unwrap_or_else(Vec2::zeros)
    }

    pub fn depart_s(&self) -> f64 {
        self.depart_s
    }

    fn begin_leg(&mut self, stop_s: f64) {
        const LONGEST_LEG_S: f64 = 20.0;
        const SHORTEST_LEG_S: f64 = 0.05;
        let course = self.course();
        let (plan, random) = (&self.plan, &mut self.random);
        self.points_passed += 1;
        let to_m = match plan.route_m.as_slice() {
            [] => self.floor.onward(self.to_m.xy(), course, LONGEST_LEG_S * plan.speed_mps, random),
            points => {
                Vec2::from(points[self.points_passed % points.len()]) + plan.route_spread_m * random.normal3().xy()
            }
        };
        self.from_m = self.to_m;
        // Only a drone climbs steeply.
        let steepest = if plan.carrier == Carrier::Drone { 2.0 } else { 0.25 };
        let climb_limit_m = steepest * (to_m - self.from_m.xy()).norm();
        let climb_m = plan.height_m + plan.height_spread_m * random.uniform(-1.0, 1.0) - self.from_m.z;
        self.to_m = to_m.push(self.from_m.z + climb_m.clamp(-climb_limit_m, climb_limit_m));
        let speed_mps = plan.speed_mps * (1.0 + plan.speed_spread * random.uniform(-1.0, 1.0));
        self.depart_s = self.arrive_s + stop_s;
        self.arrive_s = self.depart_s + SHORTEST_LEG_S.max((self.to_m - self.from_m).norm() / speed_mps);
    }
}
