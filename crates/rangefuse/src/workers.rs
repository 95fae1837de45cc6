//! Runs many trainings side by side, each on one thread, which keeps the cores busier than splitting any one of them.

use std::{
    panic::resume_unwind,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use rayon::ThreadPoolBuilder;

use crate::{Error, Monitor};

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Hands out jobs and takes their results, on the caller's thread.
pub(crate) trait Queue {
    type Job: Send;
    type Outcome: Send;

    fn next(&mut self) -> Option<Self::Job>;

    fn finish(&mut self, job: Self::Job, outcome: Self::Outcome, monitor: &mut dyn Monitor) -> Result<(), Error>;

    /// Reports progress, and says whether the jobs should go on.
    fn check_in(&mut self, monitor: &mut dyn Monitor) -> bool;
}

/// Does the queue's jobs until there are none, one fails, or the queue or the monitor says to stop. `work` is then told
/// through its flag, and gives up with [`Error::Interrupted`]. `RAYON_NUM_THREADS` limits the jobs at a time.
pub(crate) fn drain<Q: Queue>(
    queue: &mut Q,
    work: impl Fn(&Q::Job, &AtomicBool) -> Result<Q::Outcome, Error> + Sync,
    monitor: &mut dyn Monitor,
) -> Result<(), Error> {
    let stop = AtomicBool::new(false);
    let alone = |job: Q::Job| {
        let pool = ThreadPoolBuilder::new().num_threads(1).build().map_err(std::io::Error::other)?;
        pool.install(|| work(&job, &stop).map(|outcome| (job, outcome)))
    };
    thread::scope(|scope| {
        let (mut running, mut result) = (Vec::new(), Ok(()));
        loop {
            if result.is_err() || !queue.check_in(monitor) || monitor.should_stop() {
                stop.store(true, Ordering::Relaxed);
            }
            while !stop.load(Ordering::Relaxed)
                && running.len() < rayon::current_num_threads()
                && let Some(job) = queue.next()
            {
                running.push(scope.spawn(|| alone(job)));
            }
            if running.is_empty() {
                return result;
            }
            thread::sleep(POLL_INTERVAL);
            for thread in running.extract_if(.., |thread| thread.is_finished()) {
                match thread.join().unwrap_or_else(|panic| resume_unwind(panic)) {
                    Ok((job, outcome)) => result = result.and(queue.finish(job, outcome, monitor)),
                    Err(Error::Interrupted) => {}
                    Err(error) => result = result.and(Err(error)),
                }
            }
        }
    })
}
