//! Tables of metrics for the terminal.

use rangefuse::{Score, metrics::Figure};

use crate::terminal::printable;

/// A row for each score, and an indented one for each of its tags.
pub fn row_per_score(scores: &[Score], figures: &[Figure]) -> String {
    let row = |name: String, score: &Score| {
        [name].into_iter().chain(figures.iter().map(|figure| figure.text(&score.metrics))).collect()
    };
    let mut rows = vec![[String::new()].into_iter().chain(figures.iter().map(heading)).collect()];
    for score in scores {
        rows.push(row(printable(&score.name), score));
        rows.extend(score.tags.iter().map(|tag| row(format!("  {}", printable(&tag.name)), tag)));
    }
    aligned(&rows)
}

/// A column for each score, which leaves room for every figure.
pub fn column_per_score(scores: &[Score]) -> String {
    let names = [String::new()].into_iter().chain(scores.iter().map(|score| printable(&score.name))).collect();
    let row = |figure: &Figure| {
        [heading(figure)].into_iter().chain(scores.iter().map(|score| figure.text(&score.metrics))).collect()
    };
    aligned(&[names].into_iter().chain(Figure::ALL.iter().map(row)).collect::<Vec<_>>())
}

fn heading(figure: &Figure) -> String {
    match figure.unit.symbol() {
        "" => figure.name.to_owned(),
        symbol => format!("{}, {symbol}", figure.name),
    }
}

/// The first column to the left and the others to the right.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}"));
        format!("{:1$}", row[0], widths[0]) + &cells.collect::<String>()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
