//! From finished runs to tables and figures.

use rangefuse_core::{Estimate, Vec2};
use rangefuse_lab::{
    metrics::{Comparison, Match},
    report::{NamedTrack, study::Svg},
    study::{Measure, PairedTest, Row, Size, Split, Table, Trial},
};
use rangefuse_nn::{DirectSettings, direct::Part};

use super::{
    data::position,
    plan::{Kind, StudyTable, Subject},
    runs::{Job, Run, Runs, Trained},
};
use crate::{Error, Method};

/// One subject over all seeds.
pub(super) struct Scored {
    pub subject: Subject,
    pub trainings: Vec<Trained>,
    trials: Vec<Trial>,
    first_seed: Comparison,
}

impl Scored {
    /// `seeds` are the study's settings with each seed. `None` if the method found no position for some tag.
    pub fn new(subject: Subject, seeds: &[DirectSettings], runs: &Runs) -> Result<Option<Self>, Error> {
        let (mut trials, mut trainings, mut first_seed) = (Vec::new(), Vec::new(), None);
        for settings in seeds {
            let run = runs.load(&Job::new(subject, settings));
            let run = run.ok_or_else(|| Error::unusable(runs.folder, "a run's file has gone; run the study again"))?;
            let Some(comparison) = compare(&run, settings, runs) else { return Ok(None) };
            let normalised =
                |pair: &Match| (pair.estimate_site_m - pair.truth_site_m).component_div(&runs.data.spread_m);
            let sum: f64 = comparison.matches().map(|pair| normalised(pair).norm_squared()).sum();
            let (metrics, Run { test_time_s, latency_ms, training, .. }) = (comparison.metrics.clone(), run);
            trials.push(Trial { mse_normalised: sum / metrics.positions as f64, metrics, test_time_s, latency_ms });
            trainings.extend(training);
            first_seed.get_or_insert(comparison);
        }
        Ok(first_seed.map(|first_seed| Self { subject, trainings, trials, first_seed }))
    }

    fn row(&self, name: String) -> Row {
        let size = self.trainings.first().map(|it| Size { parameters: it.parameters, flops: it.flops });
        Row { name, trials: self.trials.clone(), size, test: None }
    }
}

fn compare(run: &Run, settings: &DirectSettings, runs: &Runs) -> Option<Comparison> {
    let is_test = |time| !settings.training.random_split || Part::at_random(settings, time) == Part::Test;
    let samples = runs.data.samples().zip(&run.positions_site_m).filter(|((_, time), _)| is_test(*time));
    let track = samples
        .map(|((course, time), &xy_m)| Estimate { tag: course.name.clone(), ..position(time, Vec2::from(xy_m)) });
    runs.data.truth.compare(track).ok()
}

/// A table of those of its subjects that were scored, with its figures.
pub(super) fn section(plan: StudyTable, split: Split, scored: &[Scored], runs: &Runs) -> (Table, Vec<Svg>) {
    let find = |subject| scored.iter().find(|it| it.subject == subject);
    let present: Vec<_> = plan.rows().into_iter().filter_map(|(name, it)| Some((name, find(it)?))).collect();
    let rows = present.iter().map(|(name, scored)| {
        let row = scored.row(name.clone());
        let reference = find(scored.subject.reference()).map(|it| it.row(String::new()).values(&Measure::MSE));
        Row { test: reference.and_then(|it| PairedTest::new(&row.values(&Measure::MSE), &it)), ..row }
    });
    let table = Table {
        key: plan.key(),
        title: plan.title(),
        main_measures: plan.main_measures(),
        split,
        rows: rows.collect(),
    };

    let tracks = |is_drawn: fn(Subject) -> bool| -> Vec<_> {
        let drawn = present.iter().filter(|(_, scored)| is_drawn(scored.subject));
        drawn.map(|(name, scored)| NamedTrack { name, comparison: &scored.first_seed }).collect()
    };
    let mut figures =
        vec![Svg::error_bars(&table, &Measure::MEE), Svg::distribution(&table, &tracks(|it| !it.smoothed))];
    if plan == StudyTable::Methods {
        figures.extend([Measure::MAX, Measure::MAX_X, Measure::MAX_Y].map(|measure| Svg::error_bars(&table, &measure)));
        // The three that the paper draws, and the default method.
        let drawn = tracks(|it| match it.kind {
            _ if it.smoothed => false,
            Kind::Network(_) => true,
            Kind::Untrained(method) => [Method::Ckf, Method::Arkf, Method::default()].contains(&method),
        });
        figures.push(Svg::tracks(&table, &runs.data.tracked.raw[0].site, &runs.data.truth, &drawn));
    }
    (table, figures)
}
