//! Whole installs.

use std::borrow::Cow;

use jiff::Timestamp;

use super::*;
use crate::{
    api::{Gate, HelmRelease, ObjectRef, Spec, Status},
    evaluate::install::{self, GroupState, JobEvents, Roster, release},
    graph::{Edge, Expansion, Relation},
    projects::helm::ReleaseRecord,
};

fn gate() -> Gate {
    Gate::unstored("web".into(), "gate".into(), Spec::default())
}

fn install_target(fields: &str) -> Target {
    serde_saphyr::from_str(&format!("{{{fields}}}")).unwrap()
}

fn entries(api_version: &str, kind: &str, count: usize) -> Vec<ObjectRef> {
    (0..count).map(|number| ObjectRef::new(api_version, kind, "", &format!("m{number}"))).collect()
}

fn applied(objects: &[ObjectRef]) -> Vec<Edge> {
    Edge::to_each(&Relation::APPLIED, objects.to_vec())
}

pub(super) fn key(api_version: &str, kind: &str) -> Edge {
    Expansion::new(&gate(), &Target::default()).level(&applied(&entries(api_version, kind, 5))).unwrap().remove(0)
}

/// The state of a group of five, of which `present` exist.
fn seen(roster: &mut Roster, present: &[Verdict]) -> TargetState {
    let objects: Vec<_> =
        ["m0", "m1", "m2", "m3", "m4"].into_iter().zip(present).map(|(name, it)| (name, name, *it)).collect();
    let mut members = members(&objects);
    roster.complete(&mut members, Some("web"), &JobEvents::default(), Timestamp::UNIX_EPOCH);
    listed(&target("minCount: 0"), members)
}

fn pods(present: &[Verdict]) -> TargetState {
    seen(&mut Roster::new(&key("v1", "Pod"), &Target::default(), &Status::default()).unwrap(), present)
}

fn whole(applier: Option<&TargetState>, group: &TargetState, has_nothing_to_check: bool) -> TargetState {
    let group = GroupState {
        edge: &key("v1", "Pod"),
        state: Cow::Borrowed(group),
        has_nothing_to_check,
        is_applied: applier.is_none_or(TargetState::is_ready),
    };
    install::state(applier, &[group])
}

#[test]
fn each_object_is_a_member_once_unless_it_is_excepted_or_the_gate_or_the_applier() {
    let (gate, target) =
        (gate(), install_target("apiVersion: a.test/v1, kind: Root, name: root, except: [ingress, 'Job/opt-*']"));
    let listed = [
        ("installgate.io/v1alpha1", "InstallGate", "gate"),
        ("a.test/v2", "Root", "root"),
        ("v1", "Ingress", "a"),
        ("v1", "Job", "opt-1"),
        ("v1", "Job", "b"),
    ];
    let listed = applied(&listed.map(|(api_version, kind, name)| ObjectRef::new(api_version, kind, "web", name)));
    let mut expansion = Expansion::new(&gate, &target);
    let groups = expansion.level(&listed).unwrap();
    assert_eq!(groups.iter().map(|it| it.to.to_string()).collect::<Vec<_>>(), ["Job/b"]);
    assert_eq!(expansion.level(&listed), Ok(Vec::new()));
}

#[test]
fn an_edge_is_followed_once_so_that_a_cycle_ends() {
    let (gate, target) = (gate(), Target::default());
    let owner =
        |name| Edge::named(Relation::ControlledBy { revision: "a".into() }, ("apps/v1", "ReplicaSet"), "web", name);
    let mut expansion = Expansion::new(&gate, &target);
    assert_eq!(expansion.level(&[owner("a"), owner("a")]), Ok(vec![owner("a")]));
    assert_eq!(expansion.level(&[owner("b")]), Ok(vec![owner("b")]));
    assert_eq!(expansion.level(&[owner("a")]), Ok(Vec::new()));
}

#[test]
fn groups_grow_with_kinds_and_stop_at_the_limits() {
    let (gate, target) = (gate(), Target::default());
    let groups =
        |entries: &[ObjectRef]| Expansion::new(&gate, &target).level(&applied(entries)).map(|groups| groups.len());
    assert_eq!(groups(&entries("v1", "Pod", limits::INSTALL_MEMBERS)), Ok(1));
    assert!(groups(&entries("v1", "Pod", limits::INSTALL_MEMBERS + 1)).unwrap_err().contains("more than 5000 members"));
    let spread: Vec<_> = (0..=256).map(|number| ObjectRef::new("v1", "Pod", &format!("n{number}"), "a")).collect();
    assert_eq!(groups(&spread[1..]), Ok(256));
    assert!(groups(&spread).unwrap_err().contains("more than 256 pairs"));
    let levels: Vec<_> = spread.chunks(1).map(applied).collect();
    let mut nested = Expansion::new(&gate, &target);
    assert!(levels[..8].iter().all(|level| nested.level(level).is_ok()));
    assert!(nested.level(&levels[8]).unwrap_err().contains("more than 8 levels"));
}

#[test]
fn the_message_counts_the_members_and_names_the_first_that_do_not_hold() {
    let waiting = whole(None, &pods(&[Ready, Degraded]), false);
    let missing = "does not exist in namespace web";
    assert_eq!(
        waiting.message,
        format!("1 of 5 ready; Pod/m1: Degraded; Pod/m2: {missing}; Pod/m3: {missing}; and 1 more")
    );
    assert_eq!(whole(None, &pods(&[Ready; 5]), false).message, "5 of 5 ready");

    let forbidden = TargetState::new(Why::Forbidden, "forbidden");
    assert_eq!(whole(None, &forbidden, false).why, Why::Forbidden);
    assert_eq!(
        whole(None, &forbidden, true).message,
        "5 of 5 ready, 5 not checked: Pod/m0, Pod/m1, Pod/m2, Pod/m3, Pod/m4"
    );
    assert_eq!(whole(None, &forbidden, true).warnings.len(), 5);
    assert!(!whole(None, &TargetState::unread(), true).is_ready());
    assert_eq!(install::state(None, &[]).warnings[0].message, "has no members to check");
}

#[test]
fn until_the_applier_holds_no_member_fails_the_link_and_none_is_missed() {
    let (applying, applied) = (TargetState::new(Why::Unhealthy, "pending"), TargetState::new(Why::Ready, ""));
    let early = whole(Some(&applying), &pods(&[Failed]), false);
    assert_eq!(
        (early.verdict, early.message.as_str()),
        (Progressing, "pending; 0 of 5 ready; Pod/m0: Failed; and 4 more")
    );
    assert!(!whole(Some(&applying), &pods(&[Ready; 5]), false).is_ready());
    assert_eq!(whole(Some(&applied), &pods(&[Failed]), false).verdict, Failed);
}

#[test]
fn only_the_latest_record_can_hold_and_only_when_it_is_deployed() {
    for (statuses, revision, verdict, has_members) in [
        ("", None, Progressing, false),
        ("superseded deployed", None, Ready, true),
        ("superseded deployed", Some(2), Ready, true),
        ("superseded deployed", Some(3), Progressing, false),
        ("superseded deployed", Some(1), Failed, false),
        ("deployed pending-upgrade", None, Progressing, true),
        ("deployed pending-upgrade", Some(1), Failed, false),
        ("deployed failed", None, Failed, true),
        ("superseded failed deployed", Some(2), Failed, false),
        ("uninstalled", None, Failed, false),
        ("unknown", None, Progressing, true),
    ] {
        let record = |(status, revision): (&str, i64)| ReleaseRecord {
            resource_version: 0,
            name: String::new(),
            uid: String::new(),
            revision,
            created_at: None,
            status: status.into(),
        };
        let records: Vec<_> = statuses.split_whitespace().zip(1..).map(record).collect();
        let records: Vec<_> = records.iter().collect();
        let (state, record) = release::select(&HelmRelease { revision, ..HelmRelease::named("a") }, "web", &records);
        assert_eq!((state.verdict, record.is_some()), (verdict, has_members), "{statuses} {revision:?}");
    }
}
