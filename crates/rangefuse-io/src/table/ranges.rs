//! Where a table keeps its ranges: one to a row, one column for each anchor, or as raw timestamps.

use rangefuse_core::{AnchorId, Range, geometry::TwoWayExchange};

use super::{
    Column, Numbers, Table,
    infer::Inference,
    names::{FIRST_PATH_WORDS, POWER_WORDS, RANGE_WORDS, SLOT_WORDS},
    number::is_blank,
    units::Quantity::{Length, Plain},
};
use crate::{
    AnchorNames, ReadError,
    error::excerpt,
    source::{StatedAnchors, range_or_failure},
};

const TIMESTAMPS: [&str; 6] = ["poll_tx", "poll_rx", "resp_tx", "resp_rx", "final_tx", "final_rx"];
const INTERVALS: [&str; 4] = ["round1", "reply1", "round2", "reply2"];

/// The columns of one range in a row.
pub(super) struct Slot {
    anchor: Anchor,
    distance: Distance,
    powers: [Option<Numbers>; 2],
    valid: Option<Column>,
    anchor_position: Option<[Numbers; 3]>,
}

enum Anchor {
    Fixed(AnchorId),
    InColumn(Column),
}

enum Distance {
    Stated(Numbers),
    /// The six timestamps of a two-way exchange, or its four intervals.
    Ticks(Vec<Column>),
}

impl Slot {
    /// Empty if the names say nothing about ranges.
    pub fn find_all(table: &Table, names: Option<&AnchorNames>, infer: &mut Inference) -> Result<Vec<Self>, ReadError> {
        if table.map.per_anchor().next().is_none()
            && let Some(slot) = Self::find_single(table, infer)?
        {
            return Ok(vec![slot]);
        }
        let named = |words: &[&str]| -> Vec<_> {
            let headings = table.shape.headings.iter().enumerate();
            headings
                .filter_map(|(index, heading)| Some((heading.anchor_in_name(words)?, table.column_at(index))))
                .collect()
        };
        let mapped = table.map.per_anchor().map(|(id, mapping)| Ok((id.to_owned(), table.mapped(mapping)?)));
        let mut columns: Vec<_> = mapped.collect::<Result<_, ReadError>>()?;
        if columns.is_empty() {
            columns = named(RANGE_WORDS);
        }
        // Beside `dist1`, a column `anchor1` or `id1` says whose range that is.
        let ids = if columns.is_empty() { Vec::new() } else { named(SLOT_WORDS) };
        if columns.is_empty() {
            let headings = table.shape.headings.iter().enumerate().filter(|(_, heading)| heading.field.is_none());
            let is_anchor = |name: &str| names.is_some_and(|names| names.find(name).is_some());
            let by_site = headings.filter(|(_, heading)| is_anchor(&heading.name));
            columns = by_site.map(|(index, heading)| (heading.name.clone(), table.column_at(index))).collect();
            let others: Vec<_> = named(&[""])
                .into_iter()
                .filter(|(_, other)| columns.iter().all(|(_, column)| column.index != other.index))
                .collect();
            columns.extend(others);
        }
        if let Some((id, _)) = columns
            .iter()
            .enumerate()
            .find(|(at, (id, _))| columns[..*at].iter().any(|(other, _)| other == id))
            .map(|(_, found)| found)
        {
            let id = excerpt(id);
            return Err(table.header_error(format!(
                "two columns may hold the ranges of anchor `{id}`; name each anchor's with --columns 'range.{id}=COLUMN:m,…'"
            )));
        }
        let fields: Vec<_> = columns.iter().map(|(id, column)| (format!("range.{id}"), column.clone())).collect();
        let powers = [named(POWER_WORDS), named(FIRST_PATH_WORDS)];
        let slots = columns.iter().zip(infer.ranges(&fields)?).map(|((id, _), range)| {
            let of_slot = |columns: &[(String, Column)]| {
                columns.iter().find(|(other, _)| other == id).map(|(_, column)| column.clone())
            };
            Self {
                anchor: of_slot(&ids).map_or_else(|| Anchor::Fixed(id.as_str().into()), Anchor::InColumn),
                distance: Distance::Stated(range),
                powers: powers.each_ref().map(|columns| of_slot(columns).map(|column| Numbers { column, scale: 1.0 })),
                valid: None,
                anchor_position: None,
            }
        });
        Ok(slots.collect())
    }

    fn find_single(table: &Table, infer: &mut Inference) -> Result<Option<Self>, ReadError> {
        let Some(anchor) = table.find("anchor")?.or(table.find("id")?) else { return Ok(None) };
        let ticks = |fields: &[&str]| match table.find(fields[0])? {
            Some(_) => fields.iter().map(|field| table.require(field)).collect::<Result<_, _>>().map(Some),
            None => Ok(None),
        };
        let distance = match table.find("range")? {
            Some(range) => infer.ranges(&[("range".into(), range)])?.pop().map(Distance::Stated),
            None => ticks(&TIMESTAMPS)?.or(ticks(&INTERVALS)?).map(Distance::Ticks),
        };
        let Some(distance) = distance else { return Ok(None) };
        let powers = [table.find_numbers("rx_power", Plain)?, table.find_numbers("fp_power", Plain)?];
        let anchor_position =
            table.find("anchor_z")?.map(|_| table.find_vector(["anchor_x", "anchor_y", "anchor_z"], Length));
        let anchor_position = anchor_position.transpose()?.flatten();
        Ok(Some(Self {
            anchor: Anchor::InColumn(anchor),
            distance,
            powers,
            valid: table.find("valid")?,
            anchor_position,
        }))
    }

    /// The column of ranges, where the anchor is the column's own.
    pub fn anchors_column(&self) -> Option<&Column> {
        match (&self.anchor, &self.distance) {
            (Anchor::Fixed(_), Distance::Stated(numbers)) => Some(&numbers.column),
            _ => None,
        }
    }

    #[inline]
    pub fn read(&self, table: &Table, anchors: &mut StatedAnchors) -> Result<Option<Range>, ReadError> {
        let range_m = match &self.distance {
            Distance::Stated(numbers) => table.number(numbers)?,
            Distance::Ticks(columns) => two_way_range(table, columns)?,
        };
        let is_valid = self.valid.as_ref().map_or(Ok(true), |column| table.flag(column))?;
        let range_m = range_m.filter(|_| is_valid);
        let is_failed = range_m <= Some(0.0);
        let anchor = match &self.anchor {
            // An empty cell is an anchor that was not heard, or that does not exist.
            Anchor::Fixed(_) if is_failed => return Ok(None),
            Anchor::Fixed(anchor) => anchor.clone(),
            Anchor::InColumn(column) => match table.id(column)? {
                id if is_failed && is_blank(id.as_bytes()) => return Ok(None),
                "" => return Err(table.bad_cell(column, "an anchor's id")),
                id => id.into(),
            },
        };
        if let Some(position_site_m) = table.vector(&self.anchor_position)? {
            anchors.vote(&anchor, position_site_m);
        }
        let (rx_power_dbm, fp_power_dbm) =
            (table.optional_number(&self.powers[0])?, table.optional_number(&self.powers[1])?);
        Ok(Some(Range { anchor, range_m: range_or_failure(range_m), rx_power_dbm, fp_power_dbm }))
    }
}

fn two_way_range(table: &Table, columns: &[Column]) -> Result<Option<f64>, ReadError> {
    let mut ticks = [0; 6];
    for (tick, column) in ticks.iter_mut().zip(columns) {
        let text = table.id(column)?;
        if is_blank(text.as_bytes()) {
            return Ok(None);
        }
        let value = match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            // A 32-bit count may have been printed with a sign.
            None => (text.parse().ok()).or(text.parse::<i32>().ok().map(|count| (count as u32).into())),
        };
        *tick = value.filter(|value| value >> 40 == 0).ok_or_else(|| {
            table.bad_cell(column, "a whole count of ticks of up to 40 bits, not rounded by a spreadsheet")
        })?;
    }
    if let (4, [round_1, reply_1, round_2, reply_2, ..]) = (columns.len(), ticks) {
        ticks = [0, 0, reply_1, round_1, round_1 + reply_2, reply_1 + round_2];
    }
    let [poll_tx, poll_rx, response_tx, response_rx, final_tx, final_rx] = ticks;
    Ok(TwoWayExchange { poll_tx, poll_rx, response_tx, response_rx, final_tx, final_rx }.range_m())
}
