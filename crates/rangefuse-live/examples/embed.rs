//! The service inside a program of your own, here with the adaptive filter: `embed ANCHORS INPUT OUTPUT...`.

use std::{error::Error, sync::Arc};

use rangefuse_core::{
    adaptive::{Adaptive, AdaptiveSettings},
    session::Session,
};
use rangefuse_live::{NewSession, ServeOptions, Service};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [anchors, input, outputs @ ..] = &arguments[..] else { return Err("expected ANCHORS INPUT OUTPUT...".into()) };
    let options = ServeOptions {
        site: Some(rangefuse_io::read_anchors(anchors.as_ref())?),
        inputs: vec![input.clone()],
        outputs: outputs.to_vec(),
        ..ServeOptions::default()
    };
    let new_session: NewSession = Box::new(|site, settings| {
        let site = Arc::new(site.clone());
        Ok(Session::new(move |_| Box::new(Adaptive::new(site.clone(), AdaptiveSettings::default())), settings))
    });
    Ok(Service::start(&options, new_session)?.run(&false.into(), &mut |notice| eprintln!("{notice}"))?)
}
