//! How each read of a capture went.

use super::Dossier;
use crate::{
    api::{Diagnostics, ReadOutcome, ReadReport, limits},
    diagnose::{Answer, Failure, LogWant, Sample, Tail, Want, Which},
    text,
};

type Outcome = (ReadOutcome, String);

/// `kept` is what there was room for.
pub fn all(dossier: &Dossier<'_>, kept: &Diagnostics) -> Vec<ReadReport> {
    let evidence = dossier.evidence;
    let list = |want: &Want, is_aside: bool| {
        let answer = evidence.lists.get(want);
        // Few gates may see beyond their namespace, so that refusal is no news.
        if is_aside && matches!(answer, Some(Err(Failure::Forbidden(_)))) {
            return None;
        }
        Some(report(want, want.namespace.clone(), outcome(answer, |sample| listed(want, sample, kept))?))
    };
    let log = |want: &LogWant| {
        let outcome = outcome(evidence.logs.get(want), |tail| tailed(want, tail, kept))?;
        Some(report(want, Some(want.namespace.clone()), outcome))
    };
    let surveys = dossier.surveys.iter().filter_map(|want| list(want, !matches!(want.which, Which::Survey(_))));
    let walked = dossier.inquiry.wants.iter().filter_map(|want| list(want, want.namespace.is_none()));
    surveys.chain(dossier.logs.iter().filter_map(log)).chain(walked).collect()
}

/// `None` for a kind that the cluster does not have, where there was nothing to read.
fn outcome<T>(answer: Option<&Answer<T>>, answered: impl FnOnce(&T) -> Outcome) -> Option<Outcome> {
    Some(match answer {
        Some(Ok(found)) => answered(found),
        Some(Err(Failure::Unserved)) => return None,
        Some(Err(Failure::Forbidden(why))) => (ReadOutcome::Forbidden, why.clone()),
        Some(Err(Failure::TimedOut(why))) => (ReadOutcome::TimedOut, why.clone()),
        Some(Err(Failure::Error(why))) => (ReadOutcome::Error, why.clone()),
        None | Some(Err(Failure::Pending)) => (ReadOutcome::TimedOut, "the API server had not answered in time".into()),
    })
}

fn listed(want: &Want, sample: &Sample, kept: &Diagnostics) -> Outcome {
    let is_here = |namespace: &&String| want.namespace.as_ref() == Some(namespace);
    let shown = match (&want.which, want.kind.as_str()) {
        (Which::Survey(_), "Pod") => kept.pods.iter().map(|pod| &pod.namespace).filter(is_here).count(),
        (Which::Survey(_), _) => kept.events.iter().map(|event| &event.namespace).filter(is_here).count(),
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

fn tailed(want: &LogWant, tail: &Tail, kept: &Diagnostics) -> Outcome {
    let wanted = (&want.namespace, &want.pod, &want.container, want.previous);
    let log = kept.logs.iter().find(|log| (&log.namespace, &log.pod, &log.container, log.previous) == wanted);
    match log.map_or(0, |log| log.text.len()) {
        shown if tail.cut || shown < tail.text.len() => (ReadOutcome::Truncated, format!("kept {shown} bytes")),
        0 => (ReadOutcome::Empty, String::new()),
        _ => (ReadOutcome::Complete, String::new()),
    }
}

fn report(name: &impl ToString, namespace: Option<String>, (outcome, message): Outcome) -> ReadReport {
    ReadReport {
        name: text::line(&name.to_string(), limits::NAME_CHARS),
        namespace: namespace.map(|namespace| text::line(&namespace, limits::LABEL_CHARS)),
        outcome,
        message: text::line(&message, limits::MESSAGE_BYTES),
    }
}
