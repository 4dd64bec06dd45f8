mod beneath;
mod fold;
mod install;
mod member_jobs;
mod pins;
pub mod versions;

use std::sync::Arc;

use super::{Collection, Decision, LinkState, Members, Progress, Reading, TargetState, UnservedKind};
use crate::{
    api::{Target, limits},
    health::{
        Judgement,
        Verdict::{self, Degraded, Failed, Progressing, Ready},
        Why,
    },
    object::ObjectKey,
};

fn target(fields: &str) -> Target {
    serde_saphyr::from_str(&format!("{{apiVersion: v1, kind: Pod, {fields}}}")).unwrap()
}

/// Each object's name, UID and verdict.
fn members(objects: &[(&str, &str, Verdict)]) -> Members {
    add(Members::default(), objects)
}

fn add(mut members: Members, objects: &[(&str, &str, Verdict)]) -> Members {
    for &(name, uid, verdict) in objects {
        let word = format!("{verdict:?}");
        let judgement = Judgement { captured: [("uid".into(), uid.into())].into(), ..Judgement::new(verdict, &word) };
        members.insert(ObjectKey::new("web", name), uid, &word, judgement);
    }
    members
}

fn listed(target: &Target, members: Members) -> TargetState {
    let namespace = target.namespace_or("web").map(str::to_owned);
    let collection = Arc::new(Collection { api_version: "v1".into(), kind: "Pod".into(), namespace });
    Reading::Listed { collection, members }.state(target)
}

/// Of pods named a, b and so on.
fn state(fields: &str, verdicts: &[Verdict]) -> TargetState {
    let objects: Vec<_> = ["a", "b", "c"].into_iter().zip(verdicts).map(|(name, it)| (name, name, *it)).collect();
    listed(&target(fields), add(Members::new(target(fields).quorum()), &objects))
}

#[test]
fn a_target_holds_only_with_the_right_number_of_members_that_all_hold() {
    for (fields, verdicts, why, message) in [
        ("name: a", &[Ready][..], Why::Ready, "ready"),
        ("name: a", &[], Why::Missing, "does not exist in namespace web"),
        ("name: a", &[Degraded], Why::Unhealthy, "Degraded"),
        ("name: a, allNamespaces: true", &[Degraded], Why::Unhealthy, "0 of 1 ready; Pod/a in web: Degraded"),
        ("name: a, state: Absent", &[], Why::Ready, "absent"),
        ("all: true", &[], Why::Missing, "no object matches in namespace web, 0 of at least 1 needed"),
        ("all: true, minCount: 0", &[], Why::Ready, "0 of 0 ready"),
        ("all: true, minCount: 2", &[Ready], Why::WrongCount, "1 of 2 ready: too few match in namespace web"),
        ("all: true, maxCount: 1", &[Ready, Ready], Why::WrongCount, "2 match in namespace web, and at most 1 may"),
        ("all: true, minCount: 1", &[Ready, Progressing], Why::Unhealthy, "1 of 2 ready; Pod/b: Progressing"),
        ("all: true, minCount: 3", &[Failed], Why::Unhealthy, "0 of 1 ready, at least 3 needed; Pod/a: Failed"),
        ("all: true, minReady: 2", &[Ready, Failed, Ready], Why::Ready, "2 of 3 ready"),
        ("all: true, minReady: 2", &[Ready], Why::WrongCount, "1 of 2 ready: too few match in namespace web"),
        ("all: true, minReady: 50%", &[Ready, Failed], Why::Ready, "1 of 2 ready"),
        (
            "all: true, minReady: 50%",
            &[Ready, Failed, Failed],
            Why::Unhealthy,
            "1 of 3 ready, at least 2 needed; Pod/b: Failed",
        ),
        ("all: true, state: Exists", &[Ready, Ready], Why::Ready, "2 of 2 present"),
    ] {
        let state = state(fields, verdicts);
        assert_eq!(
            (state.why, state.message.as_str(), state.is_ready()),
            (why, message, why == Why::Ready),
            "{fields}"
        );
        assert!(state.is_ready() || state.captured.is_empty(), "{fields}");
    }
}

#[test]
fn a_set_past_the_limit_never_holds() {
    let mut members = Members::default();
    for number in 0..=limits::SET_MEMBERS {
        members.insert(ObjectKey::new("web", &number.to_string()), "", "", Judgement::new(Ready, ""));
    }
    let state = listed(&target("all: true"), members);
    assert_eq!((state.verdict, state.why), (Progressing, Why::TooManyMembers));
}

#[test]
fn an_unserved_kind_counts_as_absent_only_if_it_cannot_be_a_typo() {
    let misspelt = UnservedKind::Misspelt { api_version: "v1".into(), kind: "Pod".into() };
    for (fields, kind, was_served, holds) in [
        ("state: Absent", UnservedKind::NotInstalled, false, false),
        ("state: Absent", UnservedKind::NotInstalled, true, true),
        ("state: Absent, allowUnserved: true", UnservedKind::NotInstalled, false, true),
        ("state: Absent, allowUnserved: true", UnservedKind::NotListable, true, false),
        ("state: Absent, allowUnserved: true", misspelt, true, false),
        ("state: Exists", UnservedKind::NotInstalled, true, false),
    ] {
        let state = Reading::Unserved { kind: kind.clone(), was_served }.state(&target(fields));
        assert_eq!(state.is_ready(), holds, "{fields} {kind:?}");
    }
}

#[test]
fn what_could_not_be_read_is_never_absent() {
    let failed = |is_server_reachable| Reading::Failed { error: "no".into(), is_server_reachable };
    for (reading, why) in [
        (Reading::Forbidden("no".into()), Why::Forbidden),
        (failed(true), Why::Unreadable),
        (failed(false), Why::Unreachable),
    ] {
        let state = reading.state(&target("name: a, state: Absent, allowUnserved: true"));
        assert_eq!((state.verdict, state.why), (Progressing, why));
    }
}

#[test]
fn the_worst_object_comes_first_and_a_new_verdict_replaces_the_old() {
    let members = members(&[("a", "1", Progressing), ("b", "2", Degraded), ("c", "3", Failed), ("b", "2", Ready)]);
    assert_eq!(members.arrivals(), 3);
    let state = listed(&target("all: true"), members);
    assert_eq!(state.unready.iter().map(|object| object.key.name()).collect::<Vec<_>>(), ["c", "a"]);
    assert_eq!((state.verdict, state.progress), (Failed, Progress { existing: 3, ready: 1, advances: 0 }));
}

#[test]
fn the_fingerprint_tells_versions_apart_and_not_histories() {
    let listed = members(&[("a", "1", Ready), ("b", "2", Ready)]);
    let behind = [("b", "2", Ready), ("a", "1", Progressing)];
    assert_ne!(members(&behind).fingerprint(), listed.fingerprint());
    assert_eq!(members(&[&behind[..], &[("a", "1", Ready)]].concat()).fingerprint(), listed.fingerprint());
}

#[test]
fn a_relist_counts_as_an_arrival_only_with_a_new_uid() {
    let earlier = members(&[("a", "1", Ready), ("b", "2", Ready)]);
    for (uid, arrivals) in [("1", 2), ("other", 3)] {
        let mut later = members(&[("a", uid, Ready)]);
        later.continue_from(&earlier);
        assert_eq!(later.arrivals(), arrivals);
    }
}

#[test]
fn a_link_is_as_bad_as_its_worst_target_in_any_order() {
    let unknown = |why| TargetState::new(why, "unknown");
    let worst_first = [
        state("name: a", &[Failed]),
        unknown(Why::Unreachable),
        unknown(Why::Unreadable),
        unknown(Why::Forbidden),
        state("name: a", &[Degraded]),
        state("name: a", &[]),
        state("name: a", &[Ready]),
    ];
    let targets = [target("name: a"), target("name: b")];
    for pair in worst_first.windows(2) {
        for states in [[pair[0].clone(), pair[1].clone()], [pair[1].clone(), pair[0].clone()]] {
            let link = LinkState::of(&targets, &states);
            assert_eq!((link.verdict, link.why), (pair[0].verdict, pair[0].why));
            assert!(link.captured.is_empty());
        }
    }
    assert!(!LinkState::of(&[], &[]).is_ready());
}

#[test]
fn a_link_names_what_does_not_hold_and_counts_the_rest() {
    let targets = ["a", "b", "c", "d", "e"].map(|name| target(&format!("name: {name}")));
    let link = |verdicts: [Verdict; 5]| LinkState::of(&targets, &verdicts.map(|it| state("name: a", &[it])));
    assert_eq!(link([Ready, Progressing, Ready, Failed, Ready]).message, "Pod/d: Failed; Pod/b: Progressing");
    let ready = link([Ready; 5]);
    assert_eq!(ready.message, "Pod/a: ready; Pod/b: ready; Pod/c: ready; and 2 more");
    assert_eq!((ready.captured["uid"].as_str(), ready.progress.ready), ("a", 5));
}

#[test]
fn a_replaced_object_gives_the_link_a_new_identity() {
    let targets = [target("name: a")];
    for verdict in [Ready, Failed] {
        let link = |objects: &[_]| LinkState::of(&targets, &[listed(&targets[0], members(objects))]);
        let first = link(&[("a", "1", verdict)]);
        assert!(first.decides_like(&link(&[("a", "1", verdict), ("a", "1", verdict)])));
        assert!(!first.decides_like(&link(&[("a", "1", verdict), ("a", "2", verdict)])));
    }
}

#[test]
fn a_summary_gives_the_same_state_as_all_the_members() {
    let names: Vec<_> = (0..100).map(|number| format!("{}", number * 37 % 100)).collect();
    let verdicts = [Ready, Progressing, Ready, Degraded].into_iter().cycle();
    let objects: Vec<_> = names.iter().zip(verdicts).map(|(name, it)| (name.as_str(), name.as_str(), it)).collect();
    let mut summary = members(&objects[..30]);
    summary.summarize();
    for &(name, uid, verdict) in &objects[30..] {
        summary.insert(ObjectKey::new("web", name), uid, "", Judgement::new(verdict, &format!("{verdict:?}")));
    }
    assert_eq!(summary.size(), 0);
    assert_eq!(listed(&target("all: true"), summary), listed(&target("all: true"), members(&objects)));
}

#[test]
fn a_summary_notices_a_replaced_member() {
    let summary = |uid| {
        let mut members = members(&[("a", uid, Ready)]);
        members.summarize();
        members
    };
    for (uid, arrivals) in [("1", 1), ("2", 2)] {
        let mut later = summary(uid);
        later.continue_from(&summary("1"));
        assert_eq!(later.arrivals(), arrivals);
    }
}
