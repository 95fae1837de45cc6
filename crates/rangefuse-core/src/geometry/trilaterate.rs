//! A position from simultaneous ranges: the paper's linear solution (eq. 1 to 4), refined by least squares.
//!
//! Anchors near one plane or line fit a mirror image of the tag almost as well as the tag, so both sides are tried.

use crate::{Mat3, Vec3};

/// Anchors spread less than this along an axis say nothing, linearly, about the position along it.
const FLAT_M: f64 = 0.01;
/// The other side stays in doubt while its χ² is within this of the best.
const DOUBT_CHI2: f64 = 9.0;
/// Sides whose χ² differ by less than this are tied.
const TIE_CHI2: f64 = 1.0;
const MAX_ITERATIONS: usize = 30;
const CONVERGED_M: f64 = 1e-5;

/// The places at one measured distance from an anchor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sphere {
    pub centre_site_m: Vec3,
    pub radius_m: f64,
    pub sigma_m: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fix {
    pub position_site_m: Vec3,
    /// Grows with the residuals, and reaches over to `mirror_site_m`. Zero along z at a known height.
    pub covariance_m2: Mat3,
    /// Another position that the ranges cannot rule out.
    pub mirror_site_m: Option<Vec3>,
    /// The sum of squared residuals, each in units of its sigma.
    pub chi2: f64,
}

/// The least-squares position, in 3D or at a known height; `None` with fewer than two spheres. Of two positions that
/// fit equally well, it is the one nearer to `hint_site_m`.
pub fn trilaterate(spheres: &[Sphere], height_m: Option<f64>, hint_site_m: Vec3) -> Option<Fix> {
    if spheres.len() < 2 {
        return None;
    }
    let problem = Problem { spheres, height_m };
    let [mut best, mut other] = problem.linear_solutions().map(|start| problem.refine(start));
    let spare_ranges = spheres.len().saturating_sub(if height_m.is_some() { 2 } else { 3 });
    let scale = (best.chi2.min(other.chi2) / spare_ranges.max(1) as f64).max(1.0);
    let lead = (other.chi2 - best.chi2) / scale;
    let is_other_nearer = (other.position_m - hint_site_m).norm() < (best.position_m - hint_site_m).norm();
    if if lead.abs() < TIE_CHI2 { is_other_nearer } else { lead < 0.0 } {
        std::mem::swap(&mut best, &mut other);
    }

    // Whatever the geometry, the tag is no further from the fix than about its longest range.
    let reach_m = spheres.iter().map(|sphere| sphere.radius_m + sphere.sigma_m).fold(1.0, f64::max);
    let mut covariance_m2 = (best.information / scale + Mat3::identity() / reach_m.powi(2)).cholesky()?.inverse();
    if height_m.is_some() {
        covariance_m2.m33 = 0.0;
    }
    let across_m = other.position_m - best.position_m;
    let is_in_doubt = lead.abs() < DOUBT_CHI2 && across_m.norm() > FLAT_M;
    if is_in_doubt {
        covariance_m2 += across_m * across_m.transpose() / (1.0 + (lead.abs() / 4.0).exp());
    }
    let mirror_site_m = is_in_doubt.then_some(other.position_m);
    let fix = Fix { position_site_m: best.position_m, covariance_m2, mirror_site_m, chi2: best.chi2 };
    (fix.position_site_m.norm() + fix.covariance_m2.norm()).is_finite().then_some(fix)
}

struct Problem<'a> {
    spheres: &'a [Sphere],
    height_m: Option<f64>,
}

/// The least-squares problem, linearised at one position.
struct Linearised {
    position_m: Vec3,
    chi2: f64,
    information: Mat3,
    descent: Vec3,
}

impl Problem<'_> {
    /// At a known height, each sphere is cut to a circle in the tag's plane: its centre and squared radius.
    fn circles(&self) -> impl Iterator<Item = (Vec3, f64)> {
        self.spheres.iter().map(|sphere| {
            let centre_m = sphere.centre_site_m;
            let z_m = self.height_m.unwrap_or(centre_m.z);
            (centre_m.xy().push(z_m), sphere.radius_m.powi(2) - (centre_m.z - z_m).powi(2))
        })
    }

    /// r² − |a|² = −2 a·p + |p|² is linear in p and |p|², and about the anchors' centroid and principal axes the
    /// unknowns separate. Along the thinnest axis p is taken from |p|² instead, which gives the two sides.
    fn linear_solutions(&self) -> [Vec3; 2] {
        let count = self.spheres.len() as f64;
        let centroid_m = self.circles().map(|(centre_m, _)| centre_m).sum::<Vec3>() / count;
        let (mut scatter_m2, mut moment_m3, mut distance_m2) = (Mat3::zeros(), Vec3::zeros(), 0.0);
        for (centre_m, radius_m2) in self.circles() {
            let anchor_m = centre_m - centroid_m;
            let known_m2 = (radius_m2 - anchor_m.norm_squared()) / count;
            scatter_m2 += anchor_m * anchor_m.transpose() / count;
            moment_m3 -= anchor_m * known_m2 / 2.0;
            distance_m2 += known_m2;
        }
        let Some(principal) = scatter_m2.try_symmetric_eigen(f64::EPSILON, 100) else { return [centroid_m; 2] };
        let mut axes = [0, 1, 2].map(|k| (principal.eigenvalues[k], principal.eigenvectors.column(k).into_owned()));
        axes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let most = if self.height_m.is_some() { 1 } else { 2 };
        let spanned = axes.iter().take(most).filter(|(spread_m2, _)| *spread_m2 > FLAT_M * FLAT_M).count();
        let along_m: Vec3 =
            axes[..spanned].iter().map(|(spread_m2, axis)| axis * axis.dot(&moment_m3) / *spread_m2).sum();
        let normal = match spanned {
            2 => axes[2].1,
            _ => axes[0].1.cross(&Vec3::z()).try_normalize(1e-6).unwrap_or(Vec3::x()),
        };
        // A start exactly in the anchors' plane could never leave it.
        let across_m = (distance_m2 - along_m.norm_squared()).max(FLAT_M * FLAT_M).sqrt();
        [1.0, -1.0].map(|side| centroid_m + along_m + normal * (side * across_m))
    }

    /// Levenberg-Marquardt.
    fn refine(&self, mut start_m: Vec3) -> Linearised {
        start_m.z = self.height_m.unwrap_or(start_m.z);
        let (mut best, mut damping) = (self.linearise(start_m), 1e-5);
        for _ in 0..MAX_ITERATIONS {
            let damped = best.information + Mat3::identity() * (damping * best.information.trace());
            let Some(inverse) = damped.try_inverse() else { break };
            let step_m = inverse * best.descent;
            let tried = self.linearise(best.position_m + step_m);
            if tried.chi2 < best.chi2 {
                (best, damping) = (tried, (damping / 10.0).max(1e-9));
            } else {
                damping = (damping * 10.0).max(1e-3);
            }
            if step_m.norm() < CONVERGED_M {
                break;
            }
        }
        best
    }

    fn linearise(&self, position_m: Vec3) -> Linearised {
        let mut sum = Linearised { position_m, chi2: 0.0, information: Mat3::zeros(), descent: Vec3::zeros() };
        for sphere in self.spheres {
            let sight_m = position_m - sphere.centre_site_m;
            let distance_m = sight_m.norm();
            let mut gradient = sight_m / (distance_m.max(1e-9) * sphere.sigma_m);
            if self.height_m.is_some() {
                gradient.z = 0.0;
            }
            let residual = (sphere.radius_m - distance_m) / sphere.sigma_m;
            sum.chi2 += residual * residual;
            sum.information += gradient * gradient.transpose();
            sum.descent += gradient * residual;
        }
        sum
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;
    use rand_distr::{Distribution, Normal};

    use super::*;

    const ROOM: [[f64; 3]; 5] = [[0., 0., 0.2], [8., 0., 2.8], [8., 6., 0.3], [0., 6., 2.9], [4., 0., 0.1]];
    const LEVEL: [[f64; 3]; 4] = [[0., 0., 2.5], [8., 0., 2.5], [8., 6., 2.5], [0., 6., 2.5]];
    const LINE: [[f64; 3]; 3] = [[0., 0., 2.], [10., 0., 2.], [20., 0., 2.]];
    const CLUSTER: [[f64; 3]; 4] = [[1., -1., 2.], [1., 1., 2.], [1., -1., 0.5], [-1., 1., 0.5]];

    fn spheres(anchors: &[[f64; 3]], tag_m: Vec3) -> Vec<Sphere> {
        let sphere =
            |centre_site_m: Vec3| Sphere { centre_site_m, radius_m: (tag_m - centre_site_m).norm(), sigma_m: 0.05 };
        anchors.iter().map(|&anchor| sphere(anchor.into())).collect()
    }

    #[test]
    fn exact_ranges_give_the_exact_position() {
        for anchors in [&ROOM[..], &LEVEL, &LEVEL[..3], &CLUSTER] {
            for tag_m in [Vec3::new(3.0, 2.0, 1.0), Vec3::new(-20.0, 14.0, 1.5), Vec3::new(8.0, 6.0, 0.3)] {
                for height_m in [None, Some(tag_m.z)] {
                    let fix = trilaterate(&spheres(anchors, tag_m), height_m, Vec3::zeros()).unwrap();
                    assert!((fix.position_site_m - tag_m).norm() < 1e-4, "{anchors:?} {height_m:?} {fix:?}");
                }
            }
        }
    }

    #[test]
    fn map_coordinates_keep_their_precision() {
        let origin_m = Vec3::new(5e5, 5e6, 300.0);
        let anchors = ROOM.map(|anchor| (Vec3::from(anchor) + origin_m).into());
        let tag_m = origin_m + Vec3::new(3.0, 2.0, 1.0);
        assert!(
            (trilaterate(&spheres(&anchors, tag_m), None, origin_m).unwrap().position_site_m - tag_m).norm() < 1e-4
        );
    }

    #[test]
    fn an_unknowable_side_shows_in_the_covariance() {
        let tag_m = Vec3::new(3.0, 2.0, 1.0);
        let level = trilaterate(&spheres(&LEVEL, tag_m), None, Vec3::zeros()).unwrap();
        assert!((level.mirror_site_m.unwrap().z - 4.0).abs() < 1e-4);
        assert!(level.covariance_m2.m33 > 4.0 && level.covariance_m2.m11 < 0.01);
        for height_m in [None, Some(1.0)] {
            let line = trilaterate(&spheres(&LINE, tag_m), height_m, -Vec3::y()).unwrap();
            assert!((line.position_site_m.x - 3.0).abs() < 1e-4 && line.position_site_m.y < 0.0);
            assert!(line.covariance_m2.m22 >= 8.0 && line.covariance_m2.m11 < 0.01, "{line:?}");
        }
        assert_eq!(trilaterate(&spheres(&ROOM, tag_m), Some(1.0), tag_m).unwrap().mirror_site_m, None);
    }

    #[test]
    fn the_covariance_matches_the_scatter() {
        let (mut random, noise) = (ChaCha8Rng::seed_from_u64(1), Normal::new(0.0, 0.05).unwrap());
        for (anchors, tag_m) in [(&ROOM[..], Vec3::new(3.0, 2.0, 1.0)), (&CLUSTER, Vec3::new(20.0, 9.0, 1.0))] {
            let mut mean_chi2 = 0.0;
            for _ in 0..1000 {
                let mut spheres = spheres(anchors, tag_m);
                spheres.iter_mut().for_each(|sphere| sphere.radius_m += noise.sample(&mut random));
                let fix = trilaterate(&spheres, Some(1.0), tag_m).unwrap();
                let error_m = (fix.position_site_m - tag_m).xy();
                let information = fix.covariance_m2.fixed_view::<2, 2>(0, 0).try_inverse().unwrap();
                mean_chi2 += error_m.dot(&(information * error_m)) / 1000.0;
            }
            assert!((1.5..2.2).contains(&mean_chi2), "{mean_chi2}");
        }
    }

    #[test]
    fn impossible_ranges_still_give_a_finite_fix() {
        let at = |x, radius_m| Sphere { centre_site_m: Vec3::new(x, 0.0, 0.0), radius_m, sigma_m: 0.05 };
        for spheres in [[at(0.0, 1.0), at(0.0, 2.0)], [at(0.0, 0.1), at(30.0, 0.1)], [at(0.0, 50.0), at(1.0, 0.0)]] {
            for height_m in [None, Some(5.0)] {
                assert!(trilaterate(&spheres, height_m, Vec3::zeros()).unwrap().covariance_m2.trace() > 0.25);
            }
        }
    }
}
