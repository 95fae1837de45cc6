//! Simulated walkers on the web map.

use std::{fmt::Write, thread};

use rangefuse_lab::sim::{Event, Scene, Simulation};

use crate::{Error, FloorPlan, NewSession, ServeOptions, Service, WebOptions, replay::pace};

const SCENE: &str = include_str!("demo.toml");
const BOUNDS_M: [f64; 4] = [-0.5, -0.5, 30.5, 18.5];

pub struct Demo {
    /// On loopback; 0 is any free port.
    pub port: u16,
    pub seed: u64,
}

impl Demo {
    pub fn start(&self, new_session: NewSession) -> Result<Service, Error> {
        let scene = Scene::from_toml(SCENE).expect("the demo's scene is valid");
        let simulation = Simulation::new(&scene, self.seed).expect("the demo's scene is valid");
        let options = ServeOptions {
            outputs: vec![format!("http://:{}", self.port)],
            site: Some(simulation.site().clone()),
            web: WebOptions { floor_plan: Some(floor_plan(&scene)), ..WebOptions::default() },
            ..ServeOptions::default()
        };
        let service = Service::start(&options, new_session)?;
        let intake = service.intake.clone();
        let samples =
            simulation.filter_map(|event| if let Event::Sample(sample, _) = event { Some(sample) } else { None });
        thread::spawn(move || pace(samples, 1.0, &intake));
        Ok(service)
    }
}

fn floor_plan(scene: &Scene) -> FloorPlan {
    let [left, bottom, right, top] = BOUNDS_M;
    let (width, height) = (right - left, top - bottom);
    let mut shapes = String::from(r##"<rect width="30" height="18" rx="0.2" fill="#8794aa" fill-opacity="0.08"/>"##);
    for wall in &scene.walls {
        let ([x1, y1], [x2, y2]) = (wall.from_m, wall.to_m);
        write!(shapes, r#"<path d="M{x1} {y1}L{x2} {y2}" stroke-width="0.3"/>"#).expect("a string takes any text");
    }
    for column in &scene.columns {
        let ([x, y], radius) = (column.centre_m, column.radius_m);
        write!(shapes, r#"<circle cx="{x}" cy="{y}" r="{radius}"/>"#).expect("a string takes any text");
    }
    let image = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}" viewBox="{left} {} {width} {height}">
<g transform="scale(1 -1)" fill="#8794aa" stroke="#8794aa" stroke-width="0.1" stroke-linecap="round">{shapes}</g></svg>"##,
        100.0 * width,
        100.0 * height,
        -top
    );
    FloorPlan { image: image.into(), media_type: "image/svg+xml", bounds_m: BOUNDS_M }
}
