//! The table that Haoru's PC program saves.

use super::{ColumnMap, Table, columns::usual_step};
use crate::ReadError;

/// Recognises the table and maps its columns. Gives the ranging period in seconds, by which its ranges are late.
pub(super) fn adopt(table: &mut Table) -> Result<Option<f64>, ReadError> {
    const NAMED_COLUMNS: usize = 26;
    let name_at =
        |index: usize| table.shape.headings.get(index).map(|heading| heading.words.concat()).unwrap_or_default();
    if [0, 1, 5, 13, 14].map(name_at) != ["rangetime", "tagid", "range0", "rxpwr", "accelx"] {
        return Ok(None);
    }
    // One version writes the magnetometer under the gyro's names, and the right values in twelve more columns.
    let has_unnamed = table.shape.preview.iter().any(|row| !row.cell(NAMED_COLUMNS).is_empty());
    let (first, [roll, pitch, yaw]) = if has_unnamed { (27, [37, 36, 38]) } else { (15, [24, 25, 26]) };
    table.shape.max_cells = NAMED_COLUMNS + 12;
    table.shape.headings.resize(table.shape.max_cells, Default::default());
    let vectors = [("a", ":m/s2"), ("g", ":rad/s"), ("m", "")]
        .into_iter()
        .flat_map(|kind| ["x", "y", "z"].map(|axis| (kind, axis)));
    let vectors = vectors.zip(first..).map(|(((kind, unit), axis), column)| format!("{kind}{axis}={column}{unit},"));
    let text = format!("{}roll={roll},pitch={pitch},yaw={yaw}", vectors.collect::<String>());
    let mut map: ColumnMap = text.parse().map_err(|cause| table.header_error(cause))?;
    map.override_with(&table.map);
    table.map = map;
    // With several tags, each has a row in every period.
    let mut rows: Vec<_> = table.shape.preview.iter().collect();
    rows.sort_by_key(|row| row.cell(1));
    let times_ms: Vec<_> = rows.iter().filter_map(|row| table.marks(0).parse(row.cell(0)).ok()?).collect();
    Ok(Some(usual_step(&times_ms).filter(|&step_ms| step_ms <= 2e3).unwrap_or(0.0) / 1e3))
}
