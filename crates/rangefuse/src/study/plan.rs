//! The paper's tables, and which methods each compares.

use rangefuse_lab::study::Measure;
use rangefuse_nn::direct::Variant;

use crate::Method;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StudyTable {
    Branches,
    Modules,
    Fusion,
    AttentionWeights,
    Head,
    Methods,
}

/// What stands behind a row. Rows of several tables may share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Subject {
    pub kind: Kind,
    /// Whether its ranges pass through the ARKF first, in training too.
    pub smoothed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Network(Variant),
    Untrained(Method),
}

impl Subject {
    /// What a row is tested against: the paper's network on the same ranges.
    pub fn reference(self) -> Self {
        Self { kind: Kind::Network(Variant::Xlstm), ..self }
    }

    pub fn name(self) -> String {
        match self.kind {
            Kind::Network(variant) => self.marked(variant.name()),
            Kind::Untrained(method) => self.marked(method.name()),
        }
    }

    fn marked(self, name: &str) -> String {
        if self.smoothed { format!("{name}, smoothed") } else { name.to_owned() }
    }
}

impl StudyTable {
    pub const ALL: [Self; 6] =
        [Self::Branches, Self::Modules, Self::Fusion, Self::AttentionWeights, Self::Head, Self::Methods];

    pub fn key(self) -> &'static str {
        self.key_and_title().0
    }

    pub fn title(self) -> &'static str {
        self.key_and_title().1
    }

    fn key_and_title(self) -> (&'static str, &'static str) {
        match self {
            Self::Branches => ("branches", "Kinds of branch"),
            Self::Modules => ("modules", "Convolution and attention"),
            Self::Fusion => ("fusion", "Fusion strategies"),
            Self::AttentionWeights => ("attention_weights", "Attention weights"),
            Self::Head => ("head", "Kinds of head"),
            Self::Methods => ("methods", "Tracking methods"),
        }
    }

    pub(super) fn main_measures(self) -> Vec<Measure> {
        match self {
            Self::Branches => vec![Measure::MEE, Measure::MSE, Measure::MSE_NORMALISED, Measure::DTW],
            Self::Modules => vec![Measure::MEE, Measure::MSE, Measure::MAX, Measure::TEST_TIME],
            Self::Fusion | Self::Head => vec![Measure::MEE, Measure::MSE, Measure::LATENCY],
            Self::AttentionWeights => vec![Measure::MEE, Measure::MSE, Measure::MSE_NORMALISED],
            Self::Methods => {
                [&[Measure::MEE, Measure::MAX, Measure::MAX_X, Measure::MAX_Y][..], &Measure::WITHIN].concat()
            }
        }
    }

    /// The paper's network comes first.
    pub(super) fn rows(self) -> Vec<(String, Subject)> {
        let variants: &[_] = match self {
            Self::Branches => &[
                ("xLSTM", Variant::Xlstm),
                ("RNN", Variant::Rnn),
                ("Transformer", Variant::Transformer),
                ("BiLSTM", Variant::Bilstm),
                ("CNN-LSTM", Variant::CnnLstm),
            ],
            Self::Modules => &[
                ("multi-scale, learnt weights", Variant::Xlstm),
                ("single-scale, learnt weights", Variant::SingleScale),
                ("multi-scale, fixed weights", Variant::FixedAttention),
            ],
            Self::Fusion => &[
                ("three-stage residual", Variant::Xlstm),
                ("concatenation", Variant::Concatenation),
                ("mean", Variant::Mean),
                ("cross-attention", Variant::CrossAttention),
            ],
            Self::AttentionWeights => {
                &[("full model", Variant::Xlstm), ("α = 0", Variant::AlphaZero), ("β = 0", Variant::BetaZero)]
            }
            Self::Head => &[("KAN", Variant::Xlstm), ("fully connected", Variant::DenseHead)],
            Self::Methods => return [false, true].into_iter().flat_map(method_rows).collect(),
        };
        let row =
            |&(name, variant): &(&str, _)| (name.to_owned(), Subject { kind: Kind::Network(variant), smoothed: false });
        variants.iter().map(row).collect()
    }
}

fn method_rows(smoothed: bool) -> impl Iterator<Item = (String, Subject)> {
    let untrained = Method::ALL.into_iter().filter(|&method| method != Method::Direct);
    let kinds = untrained.map(|method| (method, Kind::Untrained(method)));
    [(Method::Direct, Kind::Network(Variant::Xlstm))].into_iter().chain(kinds).map(move |(method, kind)| {
        let subject = Subject { kind, smoothed };
        (subject.marked(method.name()), subject)
    })
}
