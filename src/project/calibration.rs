//! `calibration.json`: the split threshold that was measured for each student.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Project;
use crate::agent::strict::calibrate::{Fit, Staircase};
use crate::error::{Context, Result};
use crate::files::{read_text, write_atomic};
use crate::format::Stored;

const FILE: &str = "calibration.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Calibration {
    pub student: String,
    pub harness: String,
    #[serde(flatten)]
    pub fit: Fit,
    #[serde(flatten)]
    pub staircase: Staircase,
    pub student_seconds: f64,
    pub finished_at: String,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Calibrations {
    pub students: Vec<Calibration>,
}

impl Stored for Calibrations {
    const NAME: &'static str = "calibration";
    const VERSION: u32 = 1;
}

impl Calibrations {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join(FILE);
        if path.exists() {
            Self::from_json(read_text(&path)?.as_bytes()).context(path.display())
        } else {
            Ok(Self::default())
        }
    }
}

impl Project {
    pub fn keep_calibration(&self, calibration: &Calibration) -> Result<()> {
        let mut kept = Calibrations::read(&self.root)?;
        kept.students.retain(|earlier| earlier.student != calibration.student);
        kept.students.push(calibration.clone());
        write_atomic(&self.root.join(FILE), kept.to_json())
    }
}
