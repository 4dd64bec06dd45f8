//! Jobs and CronJobs.

use crate::readiness::{Fields, Finding, Object, Verdict};

pub fn job(job: Object<'_>) -> Finding {
    let conditions = job.conditions();
    // FailureTarget is final too: Failed follows it once the pods have stopped.
    if let Some(failed) = conditions.with("Failed", "True").or_else(|| conditions.with("FailureTarget", "True")) {
        return failed.gives(Verdict::Failed);
    }
    if conditions.with("Complete", "True").is_some() {
        return Finding::ready("complete");
    }
    let [succeeded, active, failed] = ["status.succeeded", "status.active", "status.failed"].map(|at| job.count(at));
    let wanted = job.number("spec.completions").unwrap_or(1);
    Finding::progressing(format!("{succeeded} of {wanted} completions, {active} active, {failed} failed"))
}

/// A CronJob is installed once it exists. Its runs are Jobs, which a target can name or select.
pub fn cron_job(cron_job: Object<'_>) -> Finding {
    Finding::ready(if cron_job.flag("spec.suspend") { "exists, and is suspended" } else { "scheduled" })
}
