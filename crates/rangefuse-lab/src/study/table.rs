//! Methods side by side, each over the same seeds.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Measure, PairedTest, Spread, Trial};

/// How the test samples were kept from training.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Recording,
    Time,
    Random,
}

impl Split {
    /// Goes with every table and figure.
    pub fn label(self) -> &'static str {
        match self {
            Self::Recording => "tested on held-out recordings",
            Self::Time => "tested on a held-out block of time",
            Self::Random => "random split: test data leaks into training",
        }
    }
}

/// Of a trained network.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub parameters: usize,
    /// For one position.
    pub flops: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub name: String,
    /// One for each seed; never empty.
    pub trials: Vec<Trial>,
    pub size: Option<Size>,
    /// Of the MSE against the xLSTM network's, paired by seed.
    pub test: Option<PairedTest>,
}

#[derive(Clone, Debug)]
pub struct Table {
    /// Names it in JSON and its files.
    pub key: &'static str,
    pub title: &'static str,
    /// Those that the paper's table has, for a manuscript or a terminal.
    pub main_measures: Vec<Measure>,
    pub split: Split,
    pub rows: Vec<Row>,
}

impl Row {
    pub fn values(&self, measure: &Measure) -> Vec<f64> {
        self.trials.iter().map(measure.value).collect()
    }

    pub fn spread(&self, measure: &Measure) -> Spread {
        Spread::of(&self.values(measure))
    }

    /// Every figure by its key, unrounded; null where it does not apply.
    pub(super) fn fields(&self) -> Vec<(String, Value)> {
        let measured = Measure::ALL.iter().flat_map(|measure| {
            let Spread { mean, sd } = self.spread(measure);
            [(measure.key.to_owned(), json!(mean)), (format!("{}_sd", measure.key), json!(sd))]
        });
        let others = [
            ("parameters", json!(self.size.map(|size| size.parameters))),
            ("flops", json!(self.size.map(|size| size.flops))),
            ("t", json!(self.test.map(|test| test.t))),
            ("p_value", json!(self.test.map(|test| test.p_value))),
        ];
        measured.chain(others.map(|(key, value)| (key.to_owned(), value))).collect()
    }

    pub fn to_json(&self) -> Value {
        let by_seed = Measure::ALL.iter().map(|measure| (measure.key.to_owned(), json!(self.values(measure))));
        let mut object = Map::from_iter(self.fields());
        object.insert("name".to_owned(), json!(self.name));
        object.insert("by_seed".to_owned(), by_seed.collect::<Map<_, _>>().into());
        object.into()
    }
}
