//! Which containers' logs a failure keeps.

use crate::{
    api::LogReport,
    diagnose::{ContainerLog, Evidence, LogQuery, StuckLink, WalkResult, walk::Container},
    health::Fields,
};

const MOST_CONTAINERS: usize = 3;

#[derive(Default)]
pub struct FailingLogs {
    pub wanted: Vec<ContainerLog>,
    /// Each with the reason, and how to get it.
    pub withheld: Vec<(LogQuery, String)>,
}

impl FailingLogs {
    /// Only of the pods that the walk reached from the targets.
    pub fn of(link: &StuckLink, walked: &WalkResult, evidence: &Evidence) -> Self {
        if link.settings.log_lines() == 0 {
            return Self::default();
        }
        let failing = walked.pods.iter().flat_map(|pod| {
            // Between its crashes a container may read as ready.
            let mut failing: Vec<_> = Container::all(pod).filter(|it| it.has_restarted() || !it.is_ready()).collect();
            failing.retain(|it| !it.is_done() && (it.is_running() || it.last_exit().is_some()));
            failing.sort_by_key(|it| (it.is_ready(), it.last_exit().is_none()));
            failing
        });
        let mut containers: Vec<_> = failing.map(instances).collect();
        if let Some(named) = &walked.log {
            let listed = containers.iter().position(|logs| logs.iter().any(|log| log.query == named.query));
            let first = listed.map_or_else(|| vec![named.clone()], |at| containers.remove(at));
            containers.insert(0, first);
        }
        let withheld = containers.iter().filter_map(|logs| {
            let log = logs.first()?;
            Some((log.query.clone(), log.why_withheld(link)?))
        });
        let withheld = withheld.take(MOST_CONTAINERS).collect();
        containers.retain(|logs| logs.iter().all(|log| log.why_withheld(link).is_none()));
        let wanted = containers.into_iter().take(MOST_CONTAINERS).flatten();
        Self { wanted: wanted.map(|log| log.with_events(evidence)).collect(), withheld }
    }

    /// The logs that have been read, and then their containers' other output.
    pub fn reports(&self, evidence: &Evidence, lines: usize) -> Vec<LogReport> {
        let mut reports: Vec<LogReport> = Vec::new();
        for log in &self.wanted {
            let Some(Ok(tail)) = evidence.logs.get(&log.query) else { continue };
            let outputs = log.outputs(tail, lines).into_iter().map(|(source, text)| (Some(source.to_owned()), text));
            for (source, text) in [(None, log.shown(tail))].into_iter().chain(outputs) {
                let LogQuery { namespace, pod, container, previous } = log.query.clone();
                let report = LogReport { namespace, pod, container, previous, source, text: text.text.to_string() };
                // One Event counts a probe's failures in every instance.
                let is_told =
                    report.source.is_some() && reports.contains(&LogReport { previous: true, ..report.clone() });
                if !report.text.is_empty() && !is_told {
                    reports.push(report);
                }
            }
        }
        reports.sort_by_key(|report| report.source.is_some());
        reports
    }
}

/// The one before its last restart, and the current one.
fn instances(container: Container<'_>) -> Vec<ContainerLog> {
    let instances = [(true, container.has_restarted()), (false, !container.status.at("state.waiting").is_object())];
    let existing = instances.into_iter().filter(|(_, exists)| *exists);
    existing.map(|(previous, _)| ContainerLog::of(container, previous)).collect()
}
