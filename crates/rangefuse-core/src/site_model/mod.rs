//! What training learns of one site, and the fitting of it. See `docs/training.md`.

mod episodes;
mod evidence;
mod fit;
mod folds;
mod grid;
mod knowledge;
mod labels;
mod parts;
mod places;
mod ranging;
mod regression;
mod solver;
mod validation;

pub use self::{
    episodes::Episode,
    fit::{FitError, FitProgress, FitSummary, MakeTracker, SiteFit, fit_site},
    labels::{Label, LabelTrack},
    parts::{Array, PartsError},
};
use self::{places::Places, ranging::RangeModel};
use crate::Site;

/// How a site's ranges err, and where its tags go. Either may be unknown.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SiteModel {
    site: Site,
    ranging: Option<RangeModel>,
    places: Option<Places>,
}

impl SiteModel {
    /// The anchors as they stood in training.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// An empty model leaves a tracker as it is.
    pub fn is_empty(&self) -> bool {
        self.ranging.is_none() && self.places.is_none()
    }
}
