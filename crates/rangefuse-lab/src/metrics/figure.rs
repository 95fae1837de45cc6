//! How each metric is named and printed, for the terminal and the report alike.

use super::Metrics;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Metres,
    SquareMetres,
    Percent,
    Count,
}

/// One column of a table of metrics.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    pub name: &'static str,
    pub unit: Unit,
    decimals: usize,
    value: fn(&Metrics) -> Option<f64>,
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Metres => "m",
            Self::SquareMetres => "m²",
            Self::Percent => "%",
            Self::Count => "",
        }
    }
}

impl Figure {
    pub const MEAN: Self = Self::metres("Mean (MEE)", |m| Some(m.mee_m));
    pub const P95: Self = Self::metres("p95", |m| Some(m.p95_m));
    pub const MAX: Self = Self::metres("Max", |m| Some(m.max_m));
    pub const WITHIN_25CM: Self = Self::percent("Within 0.25 m", |m| Some(m.within_25cm));
    pub const INSIDE95: Self = Self::percent("In 95% ellipse", |m| m.inside95);

    /// The few that tell most.
    pub const HEADLINE: [Self; 5] = [Self::MEAN, Self::P95, Self::MAX, Self::WITHIN_25CM, Self::INSIDE95];

    pub const ALL: [Self; 15] = [
        Self::MEAN,
        Self::metres("RMSE", |m| Some(m.rmse_m)),
        Self { name: "MSE", unit: Unit::SquareMetres, decimals: 4, value: |m| Some(m.mse_m2) },
        Self::P95,
        Self::MAX,
        Self::metres("Max x", |m| Some(m.max_x_m)),
        Self::metres("Max y", |m| Some(m.max_y_m)),
        Self { name: "DTW", unit: Unit::Metres, decimals: 1, value: |m| Some(m.dtw_m) },
        Self::WITHIN_25CM,
        Self::percent("Within 0.5 m", |m| Some(m.within_50cm)),
        Self::percent("Within 0.75 m", |m| Some(m.within_75cm)),
        Self::percent("In 50% ellipse", |m| m.inside50),
        Self::INSIDE95,
        Self::percent("Truth covered", |m| Some(m.coverage)),
        Self { name: "Positions", unit: Unit::Count, decimals: 0, value: |m| Some(m.positions as f64) },
    ];

    const fn metres(name: &'static str, value: fn(&Metrics) -> Option<f64>) -> Self {
        Self { name, unit: Unit::Metres, decimals: 3, value }
    }

    const fn percent(name: &'static str, share: fn(&Metrics) -> Option<f64>) -> Self {
        Self { name, unit: Unit::Percent, decimals: 1, value: share }
    }

    /// The value in [`Figure::unit`], without the unit's symbol; a dash where it is unknown.
    pub fn text(&self, metrics: &Metrics) -> String {
        let scale = if self.unit == Unit::Percent { 100.0 } else { 1.0 };
        (self.value)(metrics).map_or_else(|| "-".to_owned(), |value| format!("{:.*}", self.decimals, scale * value))
    }
}
