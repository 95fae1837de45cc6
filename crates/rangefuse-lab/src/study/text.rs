//! A table as text. Its names are the program's own, never a user's.

use std::iter::once;

use super::{Measure, Row, Table};

const LATEX_SYMBOLS: [(&str, &str); 7] = [
    ("%", r"\%"),
    ("±", r"$\pm$"),
    ("≤", r"$\leq$"),
    ("<", "$<$"),
    ("²", "$^2$"),
    ("α", r"$\alpha$"),
    ("β", r"$\beta$"),
];

impl Table {
    pub fn caption(&self) -> String {
        format!("{} ({})", self.title, self.split.label())
    }

    /// For readers: the headings, then each row.
    pub fn cells(&self, measures: &[Measure]) -> Vec<Vec<String>> {
        let headings = measures.iter().map(|measure| measure.heading).chain(["Params (M)", "MFLOPs", "p"]);
        let row = |row: &Row| {
            let millions = |count: usize, decimals: usize| format!("{:.decimals$}", count as f64 / 1e6);
            let p_value = |p: f64| if p < 0.001 { "< 0.001".to_owned() } else { format!("{p:.3}") };
            let others = [
                row.size.map(|size| millions(size.parameters, 2)),
                row.size.map(|size| millions(size.flops, 1)),
                row.test.map(|test| p_value(test.p_value)),
            ];
            let measured = measures.iter().map(|measure| measure.text(row.spread(measure)));
            let others = others.map(|text| text.unwrap_or_else(|| "-".to_owned()));
            once(row.name.clone()).chain(measured).chain(others).collect()
        };
        once(once("").chain(headings).map(str::to_owned).collect()).chain(self.rows.iter().map(row)).collect()
    }

    /// With the keys of the JSON form, and the split in every row.
    pub fn csv(&self) -> String {
        let keys = self.rows.first().into_iter().flat_map(Row::fields).map(|(key, _)| format!(",{key}"));
        let rows = self.rows.iter().map(|row| {
            let cell =
                |(_, value): (_, serde_json::Value)| value.as_f64().map_or(",".to_owned(), |it| format!(",{it}"));
            let cells: String = row.fields().into_iter().map(cell).collect();
            format!("\"{}\"{cells},{}\n", row.name, self.split.label())
        });
        format!("name{},split\n{}", keys.collect::<String>(), rows.collect::<String>())
    }

    /// A `table` environment that needs the packages booktabs and graphicx.
    pub fn latex(&self) -> String {
        let escaped =
            |text: &str| LATEX_SYMBOLS.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
        let cells = self.cells(&self.main_measures);
        let lines: Vec<_> = cells.iter().map(|row| format!("{} \\\\\n", escaped(&row.join(" & ")))).collect();
        format!(
            "\\begin{{table}}\n\\centering\n\\caption{{{}. Mean $\\pm$ standard deviation over seeds ($n = {}$); $p$ is of \
             a paired $t$-test of the MSE against the xLSTM network's.}}\n\\label{{tab:{}}}\n\
             \\resizebox{{\\linewidth}}{{!}}{{%\n\\begin{{tabular}}{{l{}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\
             \\end{{tabular}}}}\n\\end{{table}}\n",
            escaped(&self.caption()),
            self.rows.first().map_or(0, |row| row.trials.len()),
            self.key,
            "r".repeat(cells[0].len() - 1),
            lines[0],
            lines[1..].concat(),
        )
    }
}
