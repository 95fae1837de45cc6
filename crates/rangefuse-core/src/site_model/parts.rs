//! A model as named arrays of numbers, for a model file.

use super::{
    SiteModel,
    footsteps::MOST_FOOTSTEPS,
    grid::Grid,
    places::Places,
    ranging::{LinkMap, LinkModel, Pattern, RangeModel},
};
use crate::{
    Site, Vec2, Vec3,
    adaptive::{Calibration, Footstep, Prior},
};

/// No stored number is larger, which keeps every product in the filter finite.
const LARGEST: f32 = 1e7;
const LARGEST_MAP_VALUE: f32 = 20.0;
const LARGEST_LOG_AGILITY: f32 = 5.0;
const SHORTEST_S: f64 = 0.01;
const SMALLEST_LENGTH_M: f64 = 1e-3;

const CALIBRATION: &str = "site.calibration";
const PATTERN: &str = "site.pattern";
const LINKS: &str = "site.links";
const MAPS: &str = "site.maps";
const CELL: &str = "site.cell";
const FOOTSTEPS: &str = "site.footsteps";
const HEARD: &str = "site.heard";
const AGILITY: &str = "site.agility";

/// Numbers in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// Begins with `site.`.
    pub name: String,
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("array `{name}` {cause}")]
pub struct PartsError {
    name: &'static str,
    cause: &'static str,
}

impl SiteModel {
    /// With [`SiteModel::site`], all that a file must hold. Positions count from the first anchor, so that single
    /// precision serves in a map projection too.
    pub fn to_arrays(&self) -> Vec<Array> {
        let (mut arrays, zero_m) = (Vec::new(), zero_site_m(&self.site));
        if let Some(ranging) = &self.ranging {
            let Calibration { common_offset_m, scale, distance_bias_m } = ranging.calibration;
            let links = ranging.links.iter().map(|link| link.as_ref().map_or([0.0; 12], |link| link.to_row(zero_m)));
            let maps = ranging.links.iter().flatten().flat_map(|link| &link.map);
            arrays.extend([
                array(CALIBRATION, [common_offset_m, scale, distance_bias_m].map(|prior| [prior.mean, prior.sigma])),
                array(PATTERN, [<[f64; 7]>::from(ranging.pattern)]),
                array(LINKS, links),
                array(MAPS, maps.flat_map(|map| &map.nodes).map(|node| node.map(f64::from))),
            ]);
        }
        if let Some(places) = &self.places {
            let heard = places.footsteps.iter().enumerate().flat_map(|(index, footstep)| {
                footstep.errors_m.iter().map(move |&(anchor, error_m)| [index as f64, anchor as f64, error_m])
            });
            let footsteps = places.footsteps.iter().map(|footstep| footstep_row(footstep, zero_m));
            arrays.extend([array(CELL, [[places.cell_m]]), array(FOOTSTEPS, footsteps), array(HEARD, heard)]);
        }
        arrays.push(array(AGILITY, (self.log_agility != 0.0).then_some([self.log_agility])));
        arrays.retain(|array| !array.values.is_empty());
        arrays
    }

    /// Arrays with other names are ignored.
    pub fn from_arrays(site: Site, arrays: &[Array]) -> Result<Self, PartsError> {
        let has_any = |names: &[&str]| arrays.iter().any(|array| names.contains(&array.name.as_str()));
        let ranging = has_any(&[CALIBRATION, PATTERN, LINKS, MAPS]).then(|| range_model(&site, arrays)).transpose()?;
        let places = has_any(&[CELL, FOOTSTEPS, HEARD]).then(|| places(&site, arrays)).transpose()?;
        let [log_agility] = *rows(arrays, AGILITY, None)?.first().unwrap_or(&[0.0]);
        check(log_agility.abs() <= LARGEST_LOG_AGILITY, AGILITY, "holds a number that is out of range")?;
        Ok(Self { site, ranging, places, log_agility: log_agility.into() })
    }
}

fn zero_site_m(site: &Site) -> Vec3 {
    site.anchors().first().map_or(Vec3::zeros(), |anchor| anchor.position_site_m)
}

fn array<const N: usize>(name: &str, rows: impl IntoIterator<Item = [f64; N]>) -> Array {
    let values: Vec<_> = rows.into_iter().flatten().map(|value| value as f32).collect();
    Array { name: name.to_owned(), shape: vec![values.len() / N, N], values }
}

fn check(is_sound: bool, name: &'static str, cause: &'static str) -> Result<(), PartsError> {
    if is_sound { Ok(()) } else { Err(PartsError { name, cause }) }
}

fn rows<'a, const N: usize>(
    arrays: &'a [Array],
    name: &'static str,
    count: Option<usize>,
) -> Result<&'a [[f32; N]], PartsError> {
    let Some(array) = arrays.iter().find(|array| array.name == name) else {
        // An empty array is not stored.
        return check(count.is_none(), name, "is missing").map(|()| [].as_slice());
    };
    let (rows, rest) = array.values.as_chunks();
    let is_shaped = rest.is_empty() && array.shape == [rows.len(), N] && count.is_none_or(|count| count == rows.len());
    check(is_shaped, name, "has the wrong shape")?;
    check(array.values.iter().all(|value| value.abs() <= LARGEST), name, "holds a number that is out of range")?;
    Ok(rows)
}

fn range_model(site: &Site, arrays: &[Array]) -> Result<RangeModel, PartsError> {
    let priors = rows::<2>(arrays, CALIBRATION, Some(3))?;
    check(priors.iter().all(|prior| prior[1] > 0.0), CALIBRATION, "holds a standard deviation that is not positive")?;
    let [common_offset_m, scale, distance_bias_m] =
        [0, 1, 2].map(|row| Prior { mean: priors[row][0].into(), sigma: priors[row][1].into() });
    let mut nodes = rows::<3>(arrays, MAPS, None)?;
    let is_bounded = nodes.iter().flatten().all(|value| value.abs() <= LARGEST_MAP_VALUE);
    check(is_bounded, MAPS, "holds a number that is out of range")?;
    let links = rows(arrays, LINKS, Some(site.anchors().len()))?.iter();
    let links = links.map(|row| LinkModel::from_row(row, zero_site_m(site), &mut nodes)).collect::<Result<_, _>>()?;
    check(nodes.is_empty(), MAPS, "has more nodes than its grids")?;
    let pattern = Pattern::from(rows(arrays, PATTERN, Some(1))?[0].map(f64::from));
    Ok(RangeModel { calibration: Calibration { common_offset_m, scale, distance_bias_m }, pattern, links })
}

fn places(site: &Site, arrays: &[Array]) -> Result<Places, PartsError> {
    let cell_m = f64::from(rows::<1>(arrays, CELL, Some(1))?[0][0]);
    check(cell_m >= SMALLEST_LENGTH_M, CELL, "holds a number that is out of range")?;
    let footsteps = rows(arrays, FOOTSTEPS, None)?.iter().map(|row| footstep(row, zero_site_m(site)));
    let mut footsteps = footsteps.collect::<Result<Vec<_>, _>>()?;
    check(footsteps.len() <= MOST_FOOTSTEPS, FOOTSTEPS, "is too long")?;
    for &[index, anchor, error_m] in rows(arrays, HEARD, None)? {
        let is_known = (index as usize) < footsteps.len() && (anchor as usize) < site.anchors().len();
        check(is_known, HEARD, "holds a number that is out of range")?;
        footsteps[index as usize].errors_m.push((anchor as usize, error_m.into()));
    }
    Places::new(footsteps, cell_m).ok_or(PartsError { name: FOOTSTEPS, cause: "is empty" })
}

impl LinkModel {
    /// An anchor that was not heard has a row of zeros, and one without a map has no columns.
    fn to_row(&self, zero_m: Vec3) -> [f64; 12] {
        let (Prior { mean, sigma }, [x, y, z]) = (self.offset_m, self.shift_site_m.into());
        let [west, south, spacing, columns, rows] = self.map.as_ref().map_or([0.0; 5], |LinkMap { grid, .. }| {
            let origin_m = grid.origin_site_m - zero_m.xy();
            [origin_m.x, origin_m.y, grid.spacing_m, grid.columns as f64, grid.rows as f64]
        });
        [mean, sigma, x, y, z, self.reliability[0], self.reliability[1], west, south, spacing, columns, rows]
    }

    fn from_row(row: &[f32; 12], zero_m: Vec3, nodes: &mut &[[f32; 3]]) -> Result<Option<Self>, PartsError> {
        let [mean, sigma, x, y, z, log_factor, log_odds, west, south, spacing_m, columns, rows] = row.map(f64::from);
        let is_bounded = log_factor.abs().max(log_odds.abs()) <= LARGEST_MAP_VALUE.into();
        check(is_bounded, LINKS, "holds a number that is out of range")?;
        let (mut map, reliability) = (None, [log_factor, log_odds]);
        if columns != 0.0 {
            let is_sound = columns.min(rows) >= 2.0 && spacing_m >= SMALLEST_LENGTH_M;
            check(is_sound && columns * rows <= nodes.len() as f64, LINKS, "describes a grid that the maps lack")?;
            let origin_site_m = zero_m.xy() + Vec2::new(west, south);
            let grid = Grid { origin_site_m, spacing_m, columns: columns as usize, rows: rows as usize };
            map = nodes.split_off(..grid.nodes()).map(|nodes| LinkMap { grid, nodes: nodes.to_vec() });
        }
        Ok((sigma > 0.0).then(|| Self {
            offset_m: Prior { mean, sigma },
            shift_site_m: Vec3::new(x, y, z),
            reliability,
            map,
        }))
    }
}

fn footstep_row(footstep: &Footstep, zero_m: Vec3) -> [f64; 7] {
    let Footstep { horizontal_sigma_m, height_sigma_m, duration_s, is_continued, .. } = *footstep;
    let [x, y, z] = (footstep.position_site_m - zero_m).into();
    [x, y, z, horizontal_sigma_m, height_sigma_m, duration_s, is_continued.into()]
}

fn footstep(row: &[f32; 7], zero_m: Vec3) -> Result<Footstep, PartsError> {
    let [x, y, z, horizontal_sigma_m, height_sigma_m, duration_s, continued] = row.map(f64::from);
    check(duration_s >= SHORTEST_S, FOOTSTEPS, "holds a number that is out of range")?;
    let (position_site_m, is_continued) = (zero_m + Vec3::new(x, y, z), continued != 0.0);
    Ok(Footstep { position_site_m, horizontal_sigma_m, height_sigma_m, duration_s, is_continued, errors_m: Vec::new() })
}
