//! Trains and tests each configuration once, and keeps the result in a file named after all that it depends on.

use std::{
    borrow::Cow,
    fs,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
};

use cpu_time::ThreadTime;
use rangefuse_core::{
    Estimate, Recording,
    session::{Session, SessionSettings},
};
use rangefuse_nn::{DirectModel, DirectSettings, TrainSummary};
use serde::{Deserialize, Serialize};

use super::{
    data::{Data, Recordings, track},
    plan::{Kind, Subject},
};
use crate::{
    Device, Error, Method, Monitor, Progress, Settings,
    experiment::{fingerprint, save_json, train_unless_stopped},
    train::named,
    workers::{Queue, drain},
};

/// Positions are kept to a hundredth of a millimetre, which halves the files.
const STEPS_A_METRE: f64 = 1e5;

/// One configuration.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Job {
    subject: Subject,
    /// The default, but for the height, where nothing is trained.
    settings: DirectSettings,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Run {
    /// At each of [`Data::samples`]; empty if the method found no position for some tag.
    pub positions_site_m: Vec<[f64; 2]>,
    pub test_time_s: f64,
    pub latency_ms: f64,
    pub training: Option<Trained>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Trained {
    pub parameters: usize,
    pub flops: usize,
    pub steps: usize,
    pub best_step: usize,
    pub validation_mee_m: f64,
    pub cpu_s: f64,
}

pub(super) struct Runs<'a> {
    pub data: &'a Data,
    pub folder: &'a Path,
    pub device: Device,
}

impl Job {
    pub fn new(subject: Subject, base: &DirectSettings) -> Self {
        let mut settings = DirectSettings::default();
        settings.training.height_m = base.training.height_m;
        if let Kind::Network(variant) = subject.kind {
            settings = base.clone();
            variant.apply(&mut settings.network);
        }
        Self { subject, settings }
    }

    fn is_trained(&self) -> bool {
        matches!(self.subject.kind, Kind::Network(_))
    }

    /// Its share of the progress bar.
    fn steps(&self) -> usize {
        if self.is_trained() { self.settings.training.steps } else { 1 }
    }

    fn recordings<'a>(&self, recordings: &'a Recordings) -> Cow<'a, [Recording]> {
        if self.subject.smoothed { recordings.smoothed().into() } else { recordings.raw[..].into() }
    }
}

impl Runs<'_> {
    fn path(&self, job: &Job) -> PathBuf {
        self.folder.join(fingerprint(&(&self.data.fingerprint, job))).with_extension("json")
    }

    /// `None` if it has not been run, or if its file is damaged and it must be run again.
    pub fn load(&self, job: &Job) -> Option<Run> {
        let run: Run = serde_json::from_slice(&fs::read(self.path(job)).ok()?).ok()?;
        [0, self.data.samples().count()].contains(&run.positions_site_m.len()).then_some(run)
    }

    /// Runs those of `jobs` that have no file yet. Returns whether all have one now.
    pub fn complete(&self, jobs: &[Job], monitor: &mut dyn Monitor) -> Result<bool, Error> {
        let pending: Vec<_> = jobs.iter().filter(|job| self.load(job).is_none()).collect();
        if pending.len() < jobs.len() {
            let (done, folder) = (jobs.len() - pending.len(), self.folder.display());
            monitor.notice(&format!("{done} of {} runs are already in {folder}", jobs.len()));
        }
        for job in &pending {
            job.settings.check().map_err(|cause| Error::Settings(format!("{}: {cause}", job.subject.name())))?;
        }
        if let Some(&job) = pending.iter().find(|job| job.is_trained()) {
            self.rehearse(job.clone())?;
        }
        monitor.before_writing();
        fs::create_dir_all(self.folder).map_err(|cause| Error::unusable(self.folder, cause))?;
        let (steps_done, total_steps) = (AtomicUsize::new(0), pending.iter().map(|job| job.steps()).sum());
        let mut queue =
            Pending { runs: self, jobs: &pending, started: 0, done: 0, steps_done: &steps_done, total_steps };
        drain(&mut queue, |job, stop| self.run(job, stop, &steps_done), monitor)?;
        Ok(queue.done == pending.len())
    }

    /// Finds in a moment, with one step of training, what is wrong with the data.
    fn rehearse(&self, mut job: Job) -> Result<(), Error> {
        job.settings.training.steps = 1;
        let (model, _) = self.train(&job, &AtomicBool::new(false), &AtomicUsize::new(0))?;
        (0..self.data.tracked.raw.len()).try_for_each(|index| self.session(&job, Some(&model), index).map(drop))
    }

    fn train(&self, job: &Job, stop: &AtomicBool, steps: &AtomicUsize) -> Result<(DirectModel, TrainSummary), Error> {
        let (training, on_step) = (&self.data.training, || _ = steps.fetch_add(1, Ordering::Relaxed));
        let trained = train_unless_stopped(&job.recordings(training), &job.settings, self.device, stop, on_step);
        trained.map_err(|error| named(error, &training.paths))?.ok_or(Error::Interrupted)
    }

    fn session(&self, job: &Job, model: Option<&DirectModel>, recording: usize) -> Result<Session, Error> {
        let (site, path) = (&self.data.tracked.raw[recording].site, &self.data.tracked.paths[recording]);
        let Some(model) = model else {
            let method = if let Kind::Untrained(method) = job.subject.kind { method } else { Method::Direct };
            let height_m = job.settings.training.height_m;
            return Settings { method: Some(method), height_m, ..Settings::default() }.session(site);
        };
        let tracker = model.tracker(site).map_err(|cause| Error::unusable(path, cause))?;
        Ok(Session::new(move |_| Box::new(tracker.clone()), SessionSettings::default()))
    }

    fn run(&self, job: &Job, stop: &AtomicBool, steps: &AtomicUsize) -> Result<Run, Error> {
        let start = ThreadTime::now();
        let trained = job.is_trained().then(|| self.train(job, stop, steps)).transpose()?;
        let training = trained.as_ref().map(|(model, summary)| Trained {
            parameters: summary.parameters,
            flops: model.flops(),
            steps: summary.steps,
            best_step: summary.best_step,
            validation_mee_m: summary.validation_mean_error_m,
            cpu_s: start.elapsed().as_secs_f64(),
        });
        let (mut run, mut positions, mut is_whole) = (Run { training, ..Run::default() }, 0, true);
        for (index, recording) in job.recordings(&self.data.tracked).iter().enumerate() {
            let session = self.session(job, trained.as_ref().map(|(model, _)| model), index)?;
            let start = ThreadTime::now();
            let mut estimates = track(session, recording, stop).ok_or(Error::Interrupted)?;
            run.test_time_s += start.elapsed().as_secs_f64();
            positions += estimates.len();
            estimates.sort_by(|a, b| (&a.tag, a.time).cmp(&(&b.tag, b.time)));
            is_whole &= self.append_positions(index, &estimates, &mut run.positions_site_m).is_some();
        }
        if !is_whole {
            run.positions_site_m.clear();
        }
        Ok(Run { latency_ms: 1e3 * run.test_time_s / positions.max(1) as f64, ..run })
    }

    /// A method that has no answer at a sample is held to its last one, or else its first, so that it gains nothing by
    /// keeping silent. `estimates` are ordered by tag and time. `None` if a tag has none.
    fn append_positions(&self, recording: usize, estimates: &[Estimate], positions: &mut Vec<[f64; 2]>) -> Option<()> {
        for course in self.data.courses.iter().filter(|course| course.recording == recording) {
            let own = &estimates[estimates.partition_point(|it| it.tag < course.tag)..];
            let own = &own[..own.partition_point(|it| it.tag == course.tag)];
            for &time in &course.times {
                let held = own.get(own.partition_point(|it| it.time <= time).saturating_sub(1))?;
                positions.push(held.xy_site_m.map(|it| (it * STEPS_A_METRE).round() / STEPS_A_METRE).into());
            }
        }
        Some(())
    }
}

struct Pending<'a> {
    runs: &'a Runs<'a>,
    jobs: &'a [&'a Job],
    started: usize,
    done: usize,
    steps_done: &'a AtomicUsize,
    total_steps: usize,
}

impl<'a> Queue for Pending<'a> {
    type Job = &'a Job;
    type Outcome = Run;

    fn next(&mut self) -> Option<&'a Job> {
        self.jobs.get(self.started).copied().inspect(|_| self.started += 1)
    }

    fn finish(&mut self, job: &Job, run: Run, monitor: &mut dyn Monitor) -> Result<(), Error> {
        save_json(&self.runs.path(job), &run, &[])?;
        self.done += 1;
        self.steps_done.fetch_add(job.steps() - run.training.map_or(0, |it| it.steps), Ordering::Relaxed);
        if let Some(Trained { steps, validation_mee_m, .. }) = run.training {
            monitor.notice(&format!(
                "run {} of {}: {}, seed {}: {validation_mee_m:.3} m in validation after {steps} steps",
                self.done,
                self.jobs.len(),
                job.subject.name(),
                job.settings.training.seed
            ));
        }
        Ok(())
    }

    fn check_in(&mut self, monitor: &mut dyn Monitor) -> bool {
        let (done, total) = (self.steps_done.load(Ordering::Relaxed) as u64, self.total_steps as u64);
        let detail = format!("{} of {} runs", self.done, self.jobs.len());
        monitor.progress(Progress { stage: "studying", done, total, detail: &detail });
        true
    }
}
