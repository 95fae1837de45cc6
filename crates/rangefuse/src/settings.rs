//! From settings to a running tracker.

use std::sync::Arc;

use rangefuse_core::{
    Site, Smoother, Tracker,
    adaptive::{Adaptive, AdaptiveSettings, AdaptiveSmoother},
    baselines::{Baseline, BaselineKind, BaselineSmoother, SmoothedRanges},
    geometry::Trilateration,
    session::{Session, SessionSettings},
};

use crate::{Error, Method, Model};

/// No site reaches this far from its origin; the bound keeps squares finite.
const MAX_HEIGHT_M: f64 = 1e7;

/// How to track. The defaults need no tuning.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// By default the model's method, or else [`Method::default`].
    pub method: Option<Method>,
    pub model: Option<Model>,
    /// The antenna's z, where it is known and constant.
    pub height_m: Option<f64>,
    /// Use later samples too. Estimates then come in blocks, minutes late.
    pub smooth: bool,
    /// Pass each link's ranges through an adaptive robust Kalman filter first.
    pub smooth_ranges: bool,
    /// Limits on lateness and on the number of tags.
    pub session: SessionSettings,
}

/// A method made ready for one site.
pub(crate) struct Parts {
    pub new_tracker: Box<dyn Fn() -> Box<dyn Tracker> + Send>,
    pub smoother: Option<Arc<dyn Smoother>>,
}

impl Parts {
    pub fn new<T: Tracker + 'static>(new_tracker: impl Fn() -> T + Send + 'static) -> Self {
        Self { new_tracker: Box::new(move || Box::new(new_tracker())), smoother: None }
    }

    fn with_smoother(self, smoother: impl Smoother + 'static) -> Self {
        Self { smoother: Some(Arc::new(smoother)), ..self }
    }

    fn on_smoothed_ranges(self) -> Self {
        let smoother = self.smoother.map(|smoother| Arc::new(SmoothedRanges::new(smoother)) as Arc<dyn Smoother>);
        Self { smoother, ..Self::new(move || SmoothedRanges::new((self.new_tracker)())) }
    }
}

impl Settings {
    /// The method that these settings choose.
    pub fn method(&self) -> Result<Method, Error> {
        match (self.method, &self.model) {
            (Some(method), Some(model)) if method != model.method() => {
                Err(Error::unusable(model.path(), format!("this model is for `{}`, not `{method}`", model.method())))
            }
            (_, Some(model)) => Ok(model.method()),
            (method, None) => Ok(method.unwrap_or_default()),
        }
    }

    /// A session that tracks any number of tags in `site`.
    pub fn session(&self, site: &Site) -> Result<Session, Error> {
        check_height(self.height_m)?;
        let method = self.method()?;
        let parts = match &self.model {
            Some(model) => model.parts(site)?,
            None => untrained_parts(method, Arc::new(site.clone()), self.height_m)?,
        };
        let Parts { new_tracker, smoother } = if self.smooth_ranges { parts.on_smoothed_ranges() } else { parts };
        let session = Session::new(move |_| new_tracker(), self.session);
        match (self.smooth, smoother) {
            (false, _) => Ok(session),
            (true, Some(smoother)) => Ok(session.with_smoother(smoother)),
            (true, None) => Err(Error::Settings(format!("`{method}` has no smoother; --smooth needs a filter"))),
        }
    }
}

fn untrained_parts(method: Method, site: Arc<Site>, height_m: Option<f64>) -> Result<Parts, Error> {
    let baseline = |kind| {
        let (site, smoother) = (site.clone(), BaselineSmoother::new(site.clone(), height_m, kind));
        Parts::new(move || Baseline::new(site.clone(), height_m, kind)).with_smoother(smoother)
    };
    Ok(match method {
        Method::Adaptive => {
            let settings = AdaptiveSettings { height_m, ..AdaptiveSettings::default() };
            let smoother = AdaptiveSmoother::new(site.clone(), settings.clone());
            Parts::new(move || Adaptive::new(site.clone(), settings.clone())).with_smoother(smoother)
        }
        Method::Ckf => baseline(BaselineKind::Ckf),
        Method::Ukf => baseline(BaselineKind::Ukf),
        Method::Ekf => baseline(BaselineKind::Ekf),
        Method::Arkf => baseline(BaselineKind::Arkf),
        Method::Trilateration => Parts::new(move || Trilateration::new(site.clone(), height_m)),
        Method::Direct => {
            let cause = "`direct` needs a model of this site: make one with `rangefuse train` and give it with --model";
            return Err(Error::Settings(cause.to_owned()));
        }
    })
}

pub(crate) fn check_height(height_m: Option<f64>) -> Result<(), Error> {
    match height_m {
        Some(height_m) if !(-MAX_HEIGHT_M..=MAX_HEIGHT_M).contains(&height_m) => {
            Err(Error::Settings(format!("the height is {height_m:?}, expected the tag's z in metres")))
        }
        _ => Ok(()),
    }
}
