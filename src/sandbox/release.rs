//! Unpacks a Helm release's record in a worker, where a bomb can do no harm.

use super::{
    Owner, Sandbox,
    protocol::{ItemResult, Operation, Tier},
    worker::WorkerFailure,
};
use crate::projects::helm::release::{RecordError, ReleaseContents};

impl Sandbox {
    /// Lets the worker for a record start up while that is being read.
    pub fn expect_release(&self) {
        self.pool.start_ahead(Tier::Full);
    }

    /// The outer error means that no worker was available, so a later try may work.
    pub async fn unpack_release(
        &self,
        owner: Owner<'_>,
        data: &str,
    ) -> Result<Result<ReleaseContents, RecordError>, String> {
        let item = serde_json::Value::from(data).to_string();
        let (mut answers, failure) = self.pool.run(owner, &Operation::UnpackRelease, &[&item], Tier::Full).await;
        match (answers.pop(), failure) {
            (Some(ItemResult::Unpacked(unpacked)), _) => Ok(unpacked.map(|contents| *contents)),
            (_, Some(WorkerFailure::Unavailable(why))) => Err(why),
            (_, Some(WorkerFailure::Runaway { .. })) => Ok(Err(RecordError::TooCostly)),
            _ => Ok(Err(RecordError::Corrupt)),
        }
    }
}
