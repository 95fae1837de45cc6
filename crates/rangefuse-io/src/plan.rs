//! Which files make up an input, and how each is read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use rangefuse_core::{Reading, Sample, Site, TagId, TruthPoint};

use crate::{
    AnchorNames, ColumnMap, ReadError,
    error::listing,
    file::InputFile,
    layout,
    order::Survey,
    read_anchors, read_truth,
    source::{Findings, Source},
    table::{Table, samples::TableSamples},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// An anchor file, in place of the input's own anchors.
    pub anchors: Option<PathBuf>,
    /// A file of IMU samples, in place of the input's own.
    pub imu: Option<PathBuf>,
    pub columns: ColumnMap,
}

pub(crate) struct Plan {
    pub path: PathBuf,
    pub files: Vec<PathBuf>,
    pub parts: Vec<Part>,
    site: Option<Site>,
    options: ReadOptions,
}

pub(crate) struct Part {
    pub file: InputFile,
    imu_only: bool,
}

impl Plan {
    pub fn new(path: &Path, options: &ReadOptions) -> Result<Self, ReadError> {
        let anchors = options.anchors.clone().or_else(|| layout::part(path, layout::ANCHORS));
        let imu = options.imu.clone().or_else(|| layout::part(path, layout::IMU));
        let mut parts =
            vec![Part { file: InputFile::open(&layout::file_or_part(path, layout::RANGES))?, imu_only: false }];
        if let Some(imu) = &imu {
            parts.push(Part { file: InputFile::open(imu)?, imu_only: true });
        }
        let site = anchors.as_deref().map(read_anchors).transpose()?;
        let files = [Some(path.to_owned()), anchors, imu].into_iter().flatten().collect();
        Ok(Self { path: path.to_owned(), files, parts, site, options: options.clone() })
    }

    pub fn pass(&self, part: &Part) -> Result<Pass, ReadError> {
        let source = Box::new(TableSamples::new(Table::open(&part.file, &self.options.columns)?, part.imu_only)?);
        Ok(Pass { source, names: self.site.as_ref().map(AnchorNames::new), record: Vec::new() })
    }

    pub fn truth(&self, only_tag: Option<&TagId>) -> Result<Vec<TruthPoint>, ReadError> {
        let mut truth = layout::part(&self.path, layout::TRUTH).map_or(Ok(Vec::new()), |path| read_truth(&path))?;
        if let Some(tag) = only_tag {
            truth.iter_mut().filter(|point| point.tag.as_str().is_empty()).for_each(|point| point.tag = tag.clone());
        }
        Ok(truth)
    }
}

/// One reading of a file, with anchors named as the site names them.
pub(crate) struct Pass {
    source: Box<dyn Source>,
    names: Option<AnchorNames>,
    /// The rest of the current record, its last sample first.
    record: Vec<Sample>,
}

impl Pass {
    #[inline]
    pub fn next(&mut self) -> Result<Option<Sample>, ReadError> {
        loop {
            while let Some(mut sample) = self.record.pop() {
                if let (Reading::Range(range), Some(names)) = (&mut sample.reading, &mut self.names)
                    && !names.respell(&mut range.anchor)
                {
                    if range.is_failed() {
                        continue;
                    }
                    return Err(self.source.error(names.unknown(&range.anchor)));
                }
                return Ok(Some(sample));
            }
            if !self.source.read(&mut self.record)? {
                return Ok(None);
            }
            self.record.reverse();
        }
    }

    pub fn error(&self, cause: String) -> ReadError {
        self.source.error(cause)
    }

    pub fn findings(&mut self) -> Findings {
        self.source.findings()
    }
}

/// What is known once every file has been read through.
#[derive(Default)]
pub(crate) struct Summary {
    pub site: Option<Site>,
    pub ranges: u64,
    pub failed_ranges: u64,
    pub imu_samples: u64,
    pub anchor_ranges: Vec<Sample>,
    pub notices: Vec<String>,
    pub skipped: BTreeMap<&'static str, u64>,
    /// The tag of all samples, where just one is named.
    pub only_tag: Option<TagId>,
}

impl Summary {
    pub fn add(&mut self, part: &Part, mut findings: Findings, survey: &Survey) {
        self.ranges += survey.ranges;
        self.failed_ranges += survey.failed_ranges;
        self.imu_samples += survey.imu_samples;
        findings.skip("failed ranges", survey.failed_ranges);
        if !findings.skipped.is_empty() {
            let counts = findings.skipped.iter().map(|(kind, count)| format!("{kind}: {count}"));
            findings.notice(&format!("skipped {}", counts.collect::<Vec<_>>().join(", ")));
        }
        self.notices.extend(findings.notices.iter().map(|notice| format!("{}: {notice}", part.file.name().display())));
        findings.skipped.into_iter().for_each(|(kind, count)| *self.skipped.entry(kind).or_default() += count);
    }

    pub fn close(&mut self, plan: &Plan, surveys: &[Survey]) -> Result<(), ReadError> {
        self.site = plan.site.clone();
        if self.ranges == 0 {
            return Err(plan.parts[0].file.error("the file holds no range"));
        }
        let tags = || surveys.iter().flat_map(|survey| &survey.tags);
        let mut named: Vec<_> = tags().map(|(tag, _)| tag).filter(|tag| !tag.as_str().is_empty()).collect();
        named.sort();
        named.dedup();
        let unnamed = || tags().filter(|(tag, _)| tag.as_str().is_empty());
        let unnamed_ranges = unnamed().any(|(_, tag)| tag.has_ranges);
        match named[..] {
            [tag] if !(unnamed_ranges && tags().any(|(other, survey)| other == tag && survey.has_ranges)) => {
                self.only_tag = Some(tag.clone());
            }
            [_, _, ..] if !unnamed_ranges && unnamed().any(|(_, tag)| tag.has_imu) => {
                let tags = listing(named.iter().map(|tag| tag.as_str()));
                let cause = format!("the IMU samples need a `tag` column to say which tag they are from: {tags}");
                return Err(plan.parts[plan.parts.len() - 1].file.error(cause));
            }
            _ => {}
        }
        Ok(())
    }
}
