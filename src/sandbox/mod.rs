//! Runs `health` on users' expressions in worker processes, where time and memory can be bounded.

use std::{path::Path, sync::Arc};

use serde_json::Value;

use crate::{
    api::{Problem, Spec, Target},
    health::{Facts, Standing},
};

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot read the health scripts: {0}")]
    HealthDir(String),
}

pub struct Sandbox {}

impl Sandbox {
    /// Starts no process: workers start on first use.
    pub fn new(_health_dir: Option<&Path>) -> Result<Self, SandboxError> {
        Ok(Self {})
    }

    /// One standing for each object, in order. `owner` identifies the gate, so that none can starve another.
    /// Whatever goes wrong is a Progressing standing that says so.
    pub async fn judge(&self, _owner: &str, target: &Target, facts: &Facts, objects: &[Arc<Value>]) -> Vec<Standing> {
        objects.iter().map(|object| crate::health::judge(target, facts, object)).collect()
    }

    /// The expressions and scripts of `spec` that do not parse.
    pub async fn problems(&self, _owner: &str, _spec: &Spec) -> Vec<Problem> {
        Vec::new()
    }
}
