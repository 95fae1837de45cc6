//! A model as named arrays of numbers, for a model file.

use super::{
    SiteModel,
    grid::Grid,
    places::{Habit, Patch, Places},
    ranging::{LinkMap, LinkModel, Pattern, RangeModel},
};
use crate::{
    Mat3, Site, Vec2, Vec3,
    adaptive::{Calibration, Prior},
};

/// No stored number is larger, which keeps every product in the filter finite.
const LARGEST: f32 = 1e7;
const LARGEST_MAP_VALUE: f32 = 20.0;
const SMALLEST_LENGTH_M: f64 = 1e-3;

const CALIBRATION: &str = "site.calibration";
const PATTERN: &str = "site.pattern";
const LINKS: &str = "site.links";
const MAPS: &str = "site.maps";
const HABIT: &str = "site.habit";
const PATCHES: &str = "site.patches";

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
            let links = ranging.links.iter().map(|link| link.as_ref().map_or([0.0; 10], |link| link.to_row(zero_m)));
            let maps = ranging.links.iter().flatten().flat_map(|link| &link.map);
            arrays.extend([
                array(CALIBRATION, [common_offset_m, scale, distance_bias_m].map(|prior| [prior.mean, prior.sigma])),
                array(PATTERN, [<[f64; 7]>::from(ranging.pattern)]),
                array(LINKS, links),
                array(MAPS, maps.flat_map(|map| &map.nodes).map(|node| node.map(f64::from))),
            ]);
        }
        if let Some(places) = &self.places {
            arrays.push(array(HABIT, [[places.cell_m, places.habit.width_m, places.habit.stray_share]]));
            arrays.push(array(PATCHES, places.patches.iter().map(|patch| patch.to_row(zero_m))));
        }
        arrays
    }

    /// Arrays with other names are ignored.
    pub fn from_arrays(site: Site, arrays: &[Array]) -> Result<Self, PartsError> {
        let has_any = |names: &[&str]| arrays.iter().any(|array| names.contains(&array.name.as_str()));
        let ranging = has_any(&[CALIBRATION, PATTERN, LINKS, MAPS]).then(|| range_model(&site, arrays)).transpose()?;
        let places = has_any(&[HABIT, PATCHES]).then(|| places(zero_site_m(&site), arrays)).transpose()?;
        Ok(Self { site, ranging, places })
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
    let array = arrays.iter().find(|array| array.name == name).ok_or(PartsError { name, cause: "is missing" })?;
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

fn places(zero_m: Vec3, arrays: &[Array]) -> Result<Places, PartsError> {
    let [cell_m, width_m, stray_share] = rows(arrays, HABIT, Some(1))?[0].map(f64::from);
    let is_sound = cell_m.min(width_m) >= SMALLEST_LENGTH_M && stray_share > 0.0 && stray_share <= 1.0;
    check(is_sound, HABIT, "holds a number that is out of range")?;
    let patches = rows(arrays, PATCHES, None)?.iter().map(|row| Patch::from_row(row, zero_m));
    Places::new(cell_m, Habit { width_m, stray_share }, patches.collect::<Result<_, _>>()?)
        .ok_or(PartsError { name: PATCHES, cause: "is empty" })
}

impl LinkModel {
    /// An anchor that was not heard has a row of zeros, and one without a map has no columns.
    fn to_row(&self, zero_m: Vec3) -> [f64; 10] {
        let (Prior { mean, sigma }, [x, y, z]) = (self.offset_m, self.shift_site_m.into());
        let [west, south, spacing, columns, rows] = self.map.as_ref().map_or([0.0; 5], |LinkMap { grid, .. }| {
            let origin_m = grid.origin_site_m - zero_m.xy();
            [origin_m.x, origin_m.y, grid.spacing_m, grid.columns as f64, grid.rows as f64]
        });
        [mean, sigma, x, y, z, west, south, spacing, columns, rows]
    }

    fn from_row(row: &[f32; 10], zero_m: Vec3, nodes: &mut &[[f32; 3]]) -> Result<Option<Self>, PartsError> {
        let [mean, sigma, x, y, z, west, south, spacing_m, columns, rows] = row.map(f64::from);
        let mut map = None;
        if columns != 0.0 {
            let is_sound = columns.min(rows) >= 2.0 && spacing_m >= SMALLEST_LENGTH_M;
            check(is_sound && columns * rows <= nodes.len() as f64, LINKS, "describes a grid that the maps lack")?;
            let origin_site_m = zero_m.xy() + Vec2::new(west, south);
            let grid = Grid { origin_site_m, spacing_m, columns: columns as usize, rows: rows as usize };
            map = nodes.split_off(..grid.nodes()).map(|nodes| LinkMap { grid, nodes: nodes.to_vec() });
        }
        Ok((sigma > 0.0).then(|| Self { offset_m: Prior { mean, sigma }, shift_site_m: Vec3::new(x, y, z), map }))
    }
}

impl Patch {
    /// The covariance goes as standard deviations and a correlation, so that any stored value gives a sound one.
    fn to_row(self, zero_m: Vec3) -> [f64; 8] {
        let [x, y, z] = (self.mean_site_m - zero_m).into();
        let sigmas_m = self.covariance_m2.diagonal().map(|variance_m2| variance_m2.max(0.0).sqrt());
        let correlation = self.covariance_m2[(0, 1)] / (sigmas_m.x * sigmas_m.y).max(f64::MIN_POSITIVE);
        [self.weight, x, y, z, sigmas_m.x, sigmas_m.y, sigmas_m.z, correlation.clamp(-1.0, 1.0)]
    }

    fn from_row(row: &[f32; 8], zero_m: Vec3) -> Result<Self, PartsError> {
        let [weight, x, y, z, sigma_x, sigma_y, sigma_z, correlation] = row.map(f64::from);
        check(weight > 0.0 && correlation.abs() <= 1.0, PATCHES, "holds a number that is out of range")?;
        let mut covariance_m2 = Mat3::from_diagonal(&Vec3::new(sigma_x, sigma_y, sigma_z).map(|sigma| sigma * sigma));
        covariance_m2[(0, 1)] = correlation * sigma_x * sigma_y;
        covariance_m2[(1, 0)] = covariance_m2[(0, 1)];
        Ok(Self { weight, mean_site_m: zero_m + Vec3::new(x, y, z), covariance_m2 })
    }
}
