//! How each read of a capture went.

use super::Report;
use crate::{
    api::{Diagnostics, ReadOutcome, ReadReport, limits},
    diagnose::{EvidenceError, LogQuery, LogTail, ObjectQuery, ReadResult, Sample, Subset},
    text,
};

type ReadSummary = (ReadOutcome, String);

/// `kept` is what there was room for.
pub fn all(report: &Report<'_>, kept: &Diagnostics) -> Vec<ReadReport> {
    let evidence = report.evidence;
    let list = |query: &ObjectQuery, is_aside: bool| {
        let answer = evidence.lists.get(query);
        // Few gates may read beyond their namespace, so that refusal is not reported.
        if is_aside && matches!(answer, Some(Err(EvidenceError::Forbidden(_)))) {
            return None;
        }
        Some(row(query, query.namespace.clone(), outcome(answer, |sample| listed(query, sample, kept))?))
    };
    let log = |query: &LogQuery| {
        let outcome = outcome(evidence.logs.get(query), |tail| tailed(query, tail, kept))?;
        Some(row(query, Some(query.namespace.clone()), outcome))
    };
    let surveys = report.surveys.iter().filter_map(|query| list(query, !matches!(query.subset, Subset::Survey(_))));
    let walked = report.walked.queries.iter().filter(|query| !query.subset.is_speculative());
    let walked = walked
        .filter_map(|query| list(query, query.namespace.is_none() || matches!(query.subset, Subset::About { .. })));
    let withheld = report.logs.withheld.iter();
    let withheld =
        withheld.map(|(query, why)| row(query, Some(query.namespace.clone()), (ReadOutcome::Withheld, why.clone())));
    surveys.chain(report.logs().filter_map(log)).chain(withheld).chain(walked).collect()
}

/// `None` for a kind that the cluster does not have, where there was nothing to read.
fn outcome<T>(answer: Option<&ReadResult<T>>, answered: impl FnOnce(&T) -> ReadSummary) -> Option<ReadSummary> {
    Some(match answer {
        Some(Ok(found)) => answered(found),
        Some(Err(EvidenceError::Unserved)) => return None,
        Some(Err(EvidenceError::Forbidden(why))) => (ReadOutcome::Forbidden, why.clone()),
        Some(Err(EvidenceError::TimedOut(why))) => (ReadOutcome::TimedOut, why.clone()),
        Some(Err(EvidenceError::Error(why))) => (ReadOutcome::Error, why.clone()),
        None | Some(Err(EvidenceError::Pending)) => {
            (ReadOutcome::TimedOut, "the API server had not answered in time".into())
        }
    })
}

fn listed(query: &ObjectQuery, sample: &Sample, kept: &Diagnostics) -> ReadSummary {
    let is_here = |namespace: &&String| query.namespace.as_ref() == Some(namespace);
    let shown = match (&query.subset, query.kind.as_str()) {
        (Subset::Survey(_), "Pod") => kept.pods.iter().map(|pod| &pod.namespace).filter(is_here).count(),
        (Subset::Survey(_), _) => kept.events.iter().map(|event| &event.namespace).filter(is_here).count(),
        // The walk keeps the few that matter, and loses nothing by it.
        _ => sample.matched,
    };
    match sample.matched {
        matched if !sample.whole => {
            (ReadOutcome::Truncated, format!("kept {shown} of the first {matched}; the rest was not read"))
        }
        0 => (ReadOutcome::Empty, String::new()),
        matched if shown < matched => (ReadOutcome::Truncated, format!("kept {shown} of {matched}")),
        _ => (ReadOutcome::Complete, String::new()),
    }
}

fn tailed(query: &LogQuery, tail: &LogTail, kept: &Diagnostics) -> ReadSummary {
    let wanted = (&query.namespace, &query.pod, &query.container, query.previous);
    let log = kept
        .logs
        .iter()
        .filter(|log| log.source.is_none())
        .find(|log| (&log.namespace, &log.pod, &log.container, log.previous) == wanted);
    match log.map_or(0, |log| log.text.len()) {
        shown if tail.cut || shown < tail.text.len() => (ReadOutcome::Truncated, format!("kept {shown} bytes")),
        0 => (ReadOutcome::Empty, String::new()),
        _ => (ReadOutcome::Complete, String::new()),
    }
}

fn row(name: &impl ToString, namespace: Option<String>, (outcome, message): ReadSummary) -> ReadReport {
    ReadReport {
        name: text::line(&name.to_string(), limits::NAME_CHARS),
        namespace: namespace.map(|namespace| text::line(&namespace, limits::LABEL_CHARS)),
        outcome,
        message: text::line(&message, limits::MESSAGE_BYTES),
    }
}
