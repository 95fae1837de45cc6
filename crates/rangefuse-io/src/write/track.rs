//! Tracks and link reports as text.

use std::{
    io::{self, Write},
    path::Path,
    str::FromStr,
};

use rangefuse_core::{Estimate, LinkReport, Rotation};

use super::text::{Buffered, push_cell, push_exact, push_id, push_rounded, push_significant, push_time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TrackFormat {
    #[default]
    Csv,
    JsonLines,
    /// `t x y z qx qy qz qw`, for evo. It has no place for a tag, so it holds one.
    Tum,
}

impl FromStr for TrackFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match &name.to_ascii_lowercase()[..] {
            "csv" => Ok(Self::Csv),
            "jsonl" | "ndjson" | "json" => Ok(Self::JsonLines),
            "tum" => Ok(Self::Tum),
            _ => Err(format!("`{name}` is no track format; choose csv, jsonl or tum")),
        }
    }
}

type Push = fn(&mut Vec<u8>, f64);

impl TrackFormat {
    /// By the extension; CSV where that says nothing.
    pub fn of_path(path: &Path) -> Self {
        path.extension().and_then(|extension| extension.to_str()?.parse().ok()).unwrap_or_default()
    }

    /// What comes before the first estimate.
    pub fn header(self) -> &'static str {
        match self {
            Self::Csv => "t,tag,x,y,z,vx,vy,vz,var_x,var_y,cov_xy,var_z,heading,status\n",
            Self::JsonLines => "",
            Self::Tum => "# t x y z qx qy qz qw\n",
        }
    }

    /// Appends one line.
    pub fn encode(self, estimate: &Estimate, text: &mut Vec<u8>) {
        match self {
            Self::Csv => encode_csv(estimate, text),
            Self::JsonLines => encode_json(estimate, text),
            Self::Tum => encode_tum(estimate, text),
        }
        text.push(b'\n');
    }
}

/// A track's columns between `tag` and `status`.
pub fn track_numbers(estimate: &Estimate) -> [(&'static str, Option<f64>); 11] {
    numbers_of(estimate).map(|(name, value, _)| (name, value))
}

fn numbers_of(estimate: &Estimate) -> [(&'static str, Option<f64>, Push); 11] {
    let (velocity, covariance) = (estimate.velocity_xy_site_mps, &estimate.xy_covariance_m2);
    [
        ("x", Some(estimate.xy_site_m.x), push_rounded),
        ("y", Some(estimate.xy_site_m.y), push_rounded),
        ("z", estimate.z_site_m, push_rounded),
        ("vx", velocity.map(|velocity| velocity.x), push_rounded),
        ("vy", velocity.map(|velocity| velocity.y), push_rounded),
        ("vz", estimate.velocity_z_site_mps, push_rounded),
        ("var_x", Some(covariance.m11), push_significant),
        ("var_y", Some(covariance.m22), push_significant),
        ("cov_xy", Some(covariance.m12), push_significant),
        ("var_z", estimate.z_variance_m2, push_significant),
        ("heading", estimate.heading_rad, push_rounded),
    ]
}

fn encode_csv(estimate: &Estimate, text: &mut Vec<u8>) {
    push_time(text, estimate.time);
    text.push(b',');
    push_id(text, estimate.tag.as_str());
    for (_, value, push) in numbers_of(estimate) {
        push_cell(text, value, push);
    }
    text.push(b',');
    text.extend_from_slice(estimate.status.as_str().as_bytes());
}

fn encode_json(estimate: &Estimate, text: &mut Vec<u8>) {
    let push_key = |text: &mut Vec<u8>, key: &str| [",\"", key, "\":"].map(|part| text.extend(part.as_bytes()));
    let push_value = |text: &mut Vec<u8>, value: Option<f64>, push: Push| match value {
        Some(value) if value.is_finite() => push(text, value),
        _ => text.extend_from_slice(b"null"),
    };
    let push_list = |text: &mut Vec<u8>, key: &str, values: &[f64]| {
        push_key(text, key);
        for (index, &value) in values.iter().enumerate() {
            text.push(if index == 0 { b'[' } else { b',' });
            push_value(text, Some(value), push_significant);
        }
        text.push(b']');
    };
    let push_string = |text: &mut Vec<u8>, key: &str, value: &str| {
        push_key(text, key);
        serde_json::to_writer(text, value).expect("a vector takes any string");
    };
    text.extend_from_slice(b"{\"t\":");
    push_time(text, estimate.time);
    push_string(text, "tag", estimate.tag.as_str());
    for (key, value, push) in numbers_of(estimate) {
        push_key(text, key);
        push_value(text, value, push);
    }
    push_string(text, "status", estimate.status.as_str());
    if let Some(q) = estimate.site_from_body {
        push_list(text, "quat", &[q.w, q.i, q.j, q.k]);
    }
    if let Some(covariance) = estimate.velocity_covariance_m2ps2 {
        push_list(text, "cov_v", covariance.transpose().as_slice());
    }
    text.push(b'}');
}

fn encode_tum(estimate: &Estimate, text: &mut Vec<u8>) {
    let level = || Rotation::from_euler_angles(0.0, 0.0, estimate.heading_rad.unwrap_or(0.0));
    let (xy, q) = (estimate.xy_site_m, estimate.site_from_body.unwrap_or_else(level));
    push_time(text, estimate.time);
    for value in [xy.x, xy.y, estimate.z_site_m.unwrap_or(0.0)] {
        text.push(b' ');
        push_rounded(text, value);
    }
    for value in [q.i, q.j, q.k, q.w] {
        text.push(b' ');
        push_significant(text, value);
    }
}

/// Writes a track through its own buffer: call [`TrackWriter::finish`].
pub struct TrackWriter<W> {
    out: Buffered<W>,
    format: TrackFormat,
    first_tag: Option<rangefuse_core::TagId>,
}

impl<W: Write> TrackWriter<W> {
    pub fn new(writer: W, format: TrackFormat) -> Self {
        Self { out: Buffered::new(writer, format.header()), format, first_tag: None }
    }

    pub fn write(&mut self, estimate: &Estimate) -> io::Result<()> {
        if self.format == TrackFormat::Tum
            && *self.first_tag.get_or_insert_with(|| estimate.tag.clone()) != estimate.tag
        {
            let cause = "a TUM file holds one tag, and this track has several; write CSV or JSON lines instead";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
        }
        self.format.encode(estimate, &mut self.out.text);
        self.out.row_done()
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn finish(self) -> io::Result<W> {
        self.out.finish()
    }
}

/// Writes what became of each range as CSV, through its own buffer: call [`LinkWriter::finish`].
pub struct LinkWriter<W>(Buffered<W>);

impl<W: Write> LinkWriter<W> {
    pub fn new(writer: W) -> Self {
        Self(Buffered::new(writer, "t,tag,anchor,range,residual,bias,nlos_probability,used\n"))
    }

    pub fn write(&mut self, link: &LinkReport) -> io::Result<()> {
        let text = &mut self.0.text;
        push_time(text, link.time);
        for id in [link.tag.as_str(), link.anchor.as_str()] {
            text.push(b',');
            push_id(text, id);
        }
        push_cell(text, Some(link.range_m), push_exact);
        for value in [link.residual_m, link.bias_m, link.nlos_probability] {
            push_cell(text, value, push_rounded);
        }
        text.extend_from_slice(if link.used { b",1\n" } else { b",0\n" });
        self.0.row_done()
    }

    pub fn finish(self) -> io::Result<W> {
        self.0.finish()
    }
}
