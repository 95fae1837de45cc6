//! Where estimates go.

#[cfg(feature = "ros2")]
mod ros2;
mod wire;

use std::{io::ErrorKind, sync::Arc, thread};

use rangefuse_core::TagId;

pub(crate) use self::wire::Wire;
use crate::{
    Error,
    address::Address,
    encode::Encoder,
    engine::Fix,
    job::Job,
    limits::{MAX_QUEUED_ESTIMATES, RETRY},
    mqtt::Broker,
    queue::Queue,
    service::{Ending, Wiring},
    web,
};

const UNSENT: &str = "estimates that could not be sent";

pub(crate) type Fixes = Queue<Arc<Fix>>;

/// The engine's end of an output.
pub(crate) struct Outlet {
    pub queue: Arc<Fixes>,
    only_tag: Option<TagId>,
}

impl Outlet {
    pub fn offer(&self, fixes: &[Arc<Fix>], waits: bool) {
        if waits {
            self.queue.wait_for_room();
        }
        let is_wanted = |fix: &&Arc<Fix>| self.only_tag.as_ref().is_none_or(|tag| *tag == fix.estimate.tag);
        self.queue.offer(fixes.iter().filter(is_wanted).cloned());
    }
}

pub(crate) fn is_web(address: &Address) -> bool {
    matches!(&address.scheme[..], "http" | "ws")
}

/// Checks an output's address. The job then sends what the outlet is offered, until its queue ends.
pub(crate) fn open(mut address: Address, wiring: &Wiring) -> Result<(Outlet, Job), Error> {
    let queue = Queue::new(wiring.status.part(&address.name), MAX_QUEUED_ESTIMATES, "estimates that came too fast");
    let only_tag = if is_web(&address) { None } else { address.option::<String>("tag")? };
    let outlet = Outlet { queue: queue.clone(), only_tag: only_tag.map(|tag| tag.as_str().into()) };
    let job = match &address.scheme[..] {
        _ if is_web(&address) => web::open(&address, queue, wiring)?,
        "-" | "file" | "serial" | "tcp" | "udp" => {
            let encoder = Encoder::new(&mut address, wiring.options, queue.part.clone())?;
            let wire = Wire::new(&mut address, encoder.header(), encoder.opening())?;
            let (ending, is_pipeline) = (wiring.ending.clone(), wiring.is_pipeline);
            let is_alone = wiring.options.outputs.len() == 1 && wiring.options.record.is_none();
            let ends_with_reader = wire.is_standard() && (is_alone || is_pipeline);
            Job::thread(move || write(&queue, encoder, wire, &ending, ends_with_reader, is_pipeline))
        }
        "mqtt" | "mqtts" => {
            let encoder = Encoder::new(&mut address, wiring.options, queue.part.clone())?;
            if encoder.follows_one_tag() {
                return Err(address.error("its format is jsonl, csv or omlox"));
            }
            let broker = Broker::for_publishing(&mut address, "rangefuse/positions/{tag}", &wiring.options.tls)?;
            Job::task(publish(queue, encoder, broker))
        }
        #[cfg(feature = "ros2")]
        "ros2" => ros2::open(&mut address, queue)?,
        #[cfg(not(feature = "ros2"))]
        "ros2" => return Err(address.error("this build has no ROS 2; build it with `--features ros2`")),
        _ => {
            let kinds = "-, file:, serial:, tcp://, udp://, mqtt://, mqtts://, http://, ws:// or ros2://";
            return Err(address.error(format!("an output is {kinds}")));
        }
    };
    address.refuse_rest().map(|()| (outlet, job))
}

fn write(
    queue: &Fixes,
    mut encoder: Encoder,
    mut wire: Wire,
    ending: &Ending,
    ends_with_reader: bool,
    is_pipeline: bool,
) {
    while let Some(fixes) = queue.take_within(RETRY) {
        let Err(cause) = wire.send(&fixes, |fix, bytes| encoder.encode(fix, bytes), &queue.part) else { continue };
        if ends_with_reader && cause.kind() == ErrorKind::BrokenPipe {
            // The reader, such as `head`, has all that it wants.
            ending.end(Ok(()));
            return queue.close();
        }
        queue.part.count_dropped(UNSENT, fixes.len() as u64);
        if is_pipeline {
            ending.end(Err(Error::about(&queue.part.name, cause)));
            return queue.close();
        }
        queue.part.fail(cause);
        thread::sleep(RETRY);
        queue.discard(UNSENT);
    }
}

async fn publish(queue: Arc<Fixes>, mut encoder: Encoder, broker: Broker) {
    let mut message = |fix: &Arc<Fix>, payload: &mut Vec<u8>| {
        encoder.encode(fix, payload);
        fix.estimate.tag.clone()
    };
    while let Err(cause) = broker.publish_all(&queue, &mut message).await {
        queue.part.fail(cause);
        tokio::time::sleep(RETRY).await;
        queue.discard(UNSENT);
        if queue.is_closed() {
            break;
        }
    }
}
