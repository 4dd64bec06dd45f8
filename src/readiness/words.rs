//! What the words in phases, condition types and reasons mean.

use super::Verdict;

/// Each list is of lower-case words, separated by spaces.
pub const GOOD: &str = "accepted active admitted applied available bound complete completed compliant connected \
    current deployed discoverable done enforced established exists green healthy installed issued ok online operational \
    programmed provisioned ready reconciled running serving stable succeed succeeded success successful synced \
    synchronized uptodate insync valid";
/// Steps on the way: an object is not ready while they are False, and prove nothing when they are True.
pub const STEPS: &str = "approved configured created generated initialized resolved scheduled updated validated \
    verified";
pub const BUSY: &str = "applying bootstrapping building configuring connecting creating deleting deploying \
    deprovisioning draining expanding finalising finalizing init initialising initializing inprogress inspecting \
    installing issuing migrating modifying new outofsync partial partially pending preparing processing progress \
    progressing promoting provisioning queued reconciling recovering registering resizing restarting restoring \
    retrying rolling scaling starting stopping syncing terminating unknown updating upgrading wait waiting yellow";
pub const HELD: &str = "disabled halted hibernated hibernating hibernation paused pausing stopped suspended";
pub const BAD: &str = "abnormal aborted backoff blocked broken canceled cancelled conflict conflicted conflicting \
    crashed critical degraded denied disconnected err error errored errors exception expired fail failed failing \
    failure failures fallback faulted forbidden invalid lost misconfigured missing noncompliant offline red rejected \
    rollback stalled terminal timeout unable unauthorized unavailable unhealthy unreachable unready unrecoverable \
    unschedulable";
/// Words that may stand beside a good one in a phase, as in `ClusterRunning` or `CREATE_COMPLETE`.
pub const FILLER: &str =
    "all and apply cluster create deploy fully in install is reconcile reconciliation state successfully sync update";
/// Fillers that name work. `InstallReady` and `UpdateAvailable` say that it could begin, not that it is done.
const WORK: &str = "apply create deploy install update";
/// The last words of kinds that run to an end, for which Running and the like are not yet Ready.
pub const FINITE_KINDS: &str = "analysis backup build execution experiment export import job migration restore run \
    scan snapshot task test upgrade workflow";
/// The good words that mean Ready for those kinds too.
pub const FINISHED: &str = "available complete completed done ready succeed succeeded success successful";
/// Words in "-ing" for what a healthy object goes on doing.
pub const STEADY: &str = "accepting capturing enforcing existing following forwarding idling leading listening \
    mirroring monitoring operating passing polling receiving replicating running serving sleeping streaming tracking \
    warning watching working";
/// How the reason ends when a part is missing because it was not asked for.
pub const UNWANTED: &str =
    "disabled skipped unused unmanaged notapplicable notconfigured notenabled notneeded notrequired";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WordClass {
    Good,
    Step,
    Busy,
    Held,
    Bad,
    /// Such as `NotReady`.
    Negated,
    Unknown,
}

impl WordClass {
    /// The verdict on something that is not ready, and is described by a word of this class.
    pub fn verdict_when_unready(self) -> Verdict {
        if self == Self::Bad { Verdict::Degraded } else { Verdict::Progressing }
    }
}

pub fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

/// The words of `TLSCertNotReady`, `not_ready` or `Not ready`.
pub fn split(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for run in text.split(|character: char| !character.is_ascii_alphanumeric()).filter(|run| !run.is_empty()) {
        let (bytes, mut start) = (run.as_bytes(), 0);
        for at in 1..bytes.len() {
            let ends_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            if bytes[at].is_ascii_uppercase() && (!bytes[at - 1].is_ascii_uppercase() || ends_acronym) {
                words.push(&run[start..at]);
                start = at;
            }
        }
        words.push(&run[start..]);
    }
    words
}

pub fn last(text: &str) -> &str {
    split(text).pop().unwrap_or_default()
}

pub fn is_part_of(kind: &str, word: &str) -> bool {
    split(kind).iter().any(|own| own.eq_ignore_ascii_case(word))
}

pub fn is_finite(kind: &str) -> bool {
    is_in(FINITE_KINDS, last(kind))
}

pub fn is_negation(word: &str) -> bool {
    is_in("no non not without", word)
}

pub fn is_unwanted(reason: &str) -> bool {
    let reason = split(reason).concat().to_ascii_lowercase();
    UNWANTED.split(' ').any(|suffix| reason.ends_with(suffix))
}

/// Whether a phase names work, as `Rebalancing` and `runningWorkflow` do.
pub fn is_work(phase: &str) -> bool {
    let words = split(phase);
    let is_activity = |word: &&str| word.to_ascii_lowercase().ends_with("ing") && !is_in(STEADY, word);
    let runs_to_an_end = matches!(words[..], [verb, .., what] if is_in("running", verb) && is_in(FINITE_KINDS, what));
    // In `NetworkingReady` it is only a name.
    runs_to_an_end || (words.iter().any(is_activity) && classify(phase) != WordClass::Good)
}

/// The class of a condition's type or reason. Trouble anywhere in it counts, and otherwise its last word does.
pub fn classify(text: &str) -> WordClass {
    let words = split(text);
    let plain = &words[..words.iter().position(|word| is_negation(word)).unwrap_or(words.len())];
    let has = |list| plain.iter().any(|word| is_in(list, word));
    let ends_with = |list, count: usize| words.len() >= count && is_in(list, &words[words.len() - count..].concat());
    let ends_well = (1..=3).any(|count| ends_with(GOOD, count)) || ends_with("found", 1);
    if has(BAD) {
        WordClass::Bad
    } else if has(HELD) {
        WordClass::Held
    } else if plain.len() < words.len() {
        // As in `NoMatchingNode`.
        let matches_nothing = words.get(plain.len() + 1).is_some_and(|word| is_in("matching", word));
        if ends_well || ends_with(STEPS, 1) || matches_nothing { WordClass::Negated } else { WordClass::Unknown }
    } else if ends_with(BUSY, 3) || has("partial partially wait waiting") {
        WordClass::Busy
    } else if ends_with("found", 1) || ends_with(STEPS, 1) {
        WordClass::Step
    } else if ends_well {
        WordClass::Good
    } else if has(BUSY) {
        WordClass::Busy
    } else if has(STEPS) {
        WordClass::Step
    } else {
        WordClass::Unknown
    }
}

/// The class of a phase of an object of `kind`. `NetworkReady` is one stage of several, so a good word counts only
/// beside fillers and the kind's own name.
pub fn classify_phase(phase: &str, kind: &str) -> WordClass {
    let words = split(phase);
    let telling: Vec<_> =
        words.iter().copied().filter(|word| !is_in(FILLER, word) && !is_part_of(kind, word)).collect();
    let all_in = |list| !telling.is_empty() && telling.iter().all(|word| is_in(list, word));
    let is_yet_to_begin = matches!(words[..], [.., work, state]
        if is_in(WORK, work) && !is_part_of(kind, work) && is_in("accepted available ready", state));
    match classify(phase) {
        trouble @ (WordClass::Bad | WordClass::Held | WordClass::Negated | WordClass::Busy) => trouble,
        _ if !all_in(GOOD) && !is_in(GOOD, &words.concat()) => {
            if words.iter().any(|word| is_in(BUSY, word)) {
                WordClass::Busy
            } else {
                WordClass::Unknown
            }
        }
        _ if is_yet_to_begin => WordClass::Step,
        _ if is_finite(kind) && !all_in(FINISHED) => WordClass::Busy,
        _ => WordClass::Good,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_split_in_every_style() {
        assert_eq!(split("TLSCertNotReady"), ["TLS", "Cert", "Not", "Ready"]);
        assert_eq!(split("CREATE_COMPLETE, né ok"), ["CREATE", "COMPLETE", "n", "ok"]);
    }

    #[test]
    fn a_good_word_inside_another_phrase_is_not_good() {
        for (phase, expected) in [
            ("READY", WordClass::Good),
            ("UpToDate", WordClass::Good),
            ("WidgetRunning", WordClass::Good),
            ("Cluster in healthy state", WordClass::Good),
            ("UPDATE_COMPLETE", WordClass::Good),
            ("UPDATE_ROLLBACK_COMPLETE", WordClass::Bad),
            ("DELETE_COMPLETE", WordClass::Unknown),
            ("NetworkReady", WordClass::Unknown),
            ("InstallReady", WordClass::Step),
            ("InstallSucceeded", WordClass::Good),
            ("NotReady", WordClass::Negated),
            ("DEPLOYED_NOT_READY", WordClass::Negated),
            ("Unhealthy", WordClass::Bad),
            ("Inactive", WordClass::Unknown),
            ("PartiallyReady", WordClass::Busy),
            ("WaitingForReady", WordClass::Busy),
            ("OutOfSync", WordClass::Busy),
            ("CompletedWithErrors", WordClass::Bad),
            ("", WordClass::Unknown),
        ] {
            assert_eq!(classify_phase(phase, "Widget"), expected, "{phase}");
        }
    }

    #[test]
    fn running_is_not_the_end_of_a_kind_that_finishes() {
        assert_eq!(classify_phase("Running", "DatabaseBackup"), WordClass::Busy);
        assert_eq!(classify_phase("Completed", "DatabaseBackup"), WordClass::Good);
        assert_eq!(classify_phase("Running", "BackupServer"), WordClass::Good);
    }

    #[test]
    fn no_word_is_in_two_classes() {
        let mut words: Vec<_> =
            [GOOD, STEPS, BUSY, HELD, BAD, FILLER].iter().flat_map(|list| list.split(' ')).collect();
        words.sort_unstable();
        assert_eq!(words.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
