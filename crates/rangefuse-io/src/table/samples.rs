//! Ranges and IMU samples from a table.

use rangefuse_core::{Imu, Range, Reading, Sample};

use super::{Column, Numbers, Table, Times, units::Quantity};
use crate::{
    ReadError,
    source::{Findings, Source},
};

pub(crate) struct TableSamples {
    table: Table,
    times: Times,
    tag: Option<Column>,
    range: Option<(Column, Numbers)>,
    powers: [Option<Numbers>; 2],
    acc: Option<[Numbers; 3]>,
    gyro: Option<[Numbers; 3]>,
    mag: Option<[Numbers; 3]>,
    quat: Option<[Numbers; 4]>,
    heading: Option<Numbers>,
}

impl TableSamples {
    pub fn new(table: Table, imu_only: bool) -> Result<Self, ReadError> {
        let range = match imu_only {
            true => table.require("ax").map(|_| None)?,
            false => Some((table.require("anchor")?, table.numbers(table.require("range")?, Quantity::Length)?)),
        };
        Ok(Self {
            times: table.times(table.require("t")?)?,
            tag: table.find("tag")?,
            range,
            powers: [
                table.find_numbers("rx_power", Quantity::Plain)?,
                table.find_numbers("fp_power", Quantity::Plain)?,
            ],
            acc: table.find_vector(["ax", "ay", "az"], Quantity::Acceleration)?,
            gyro: table.find_vector(["gx", "gy", "gz"], Quantity::TurnRate)?,
            mag: table.find_vector(["mx", "my", "mz"], Quantity::Plain)?,
            quat: table.find_vector(["qw", "qx", "qy", "qz"], Quantity::Plain)?,
            heading: table.find_numbers("heading", Quantity::Angle)?,
            table,
        })
    }
}

impl Source for TableSamples {
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<bool, ReadError> {
        if !self.table.advance()? {
            return Ok(false);
        }
        let table = &self.table;
        let (time, tag) = (table.time(&mut self.times)?, table.optional_id(&self.tag)?);
        if let Some((anchor, range)) = &self.range {
            let range = Range {
                anchor: table.id(anchor)?.into(),
                range_m: table.number(range)?.unwrap_or(0.0).max(0.0),
                rx_power_dbm: table.optional_number(&self.powers[0])?,
                fp_power_dbm: table.optional_number(&self.powers[1])?,
            };
            samples.push(Sample { time, tag: tag.into(), reading: Reading::Range(range) });
        }
        if let Some(acc_body_mps2) = table.vector(&self.acc)? {
            let imu = Imu {
                acc_body_mps2,
                gyro_body_radps: table.vector(&self.gyro)?,
                mag_body: table.vector(&self.mag)?,
                level_from_body: table.rotation(&self.quat)?,
                heading_rad: table.optional_number(&self.heading)?,
            };
            samples.push(Sample { time, tag: tag.into(), reading: Reading::Imu(imu) });
        }
        Ok(true)
    }

    fn error(&self, cause: String) -> ReadError {
        self.table.error(cause)
    }

    fn findings(&mut self) -> Findings {
        Findings::default()
    }
}
