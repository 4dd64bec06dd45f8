//! Whole installs.

use serde_json::json;

use super::*;
use crate::{
    api::{Gate, HelmRelease, MemberJob, ObjectRef, Spec},
    evaluate::install::{self, Expansion, GroupKey, GroupState, Roster, pin_of, release},
    health::{Membership, ReleaseRecord},
    object::RawObject,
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

fn key(api_version: &str, kind: &str) -> GroupKey {
    Expansion::new(&gate(), &Target::default()).level(&entries(api_version, kind, 5)).unwrap().remove(0)
}

/// The state of a group of five, of which `present` exist.
fn seen(roster: &mut Roster, present: &[Verdict]) -> TargetState {
    let objects: Vec<_> =
        ["m0", "m1", "m2", "m3", "m4"].into_iter().zip(present).map(|(name, it)| (name, name, *it)).collect();
    let mut members = members(&objects);
    roster.complete(&mut members, Some("web"));
    listed(&target("minCount: 0"), members)
}

fn pods(present: &[Verdict]) -> TargetState {
    seen(&mut Roster::new(&key("v1", "Pod"), &Target::default(), false, &[]).unwrap(), present)
}

fn whole(applier: Option<&TargetState>, group: &TargetState, lacks_status: bool) -> TargetState {
    let group = GroupState {
        key: &key("v1", "Pod"),
        state: group,
        lacks_status,
        is_applied: applier.is_none_or(TargetState::holds),
    };
    install::state(applier, &[group], Vec::new)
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
    let listed = listed.map(|(api_version, kind, name)| ObjectRef::new(api_version, kind, "web", name));
    let mut expansion = Expansion::new(&gate, &target);
    let groups = expansion.level(&listed).unwrap();
    assert_eq!(groups.iter().flat_map(|it| it.selection.names().unwrap().iter()).collect::<Vec<_>>(), ["b"]);
    assert_eq!(expansion.level(&listed), Ok(Vec::new()));
}

#[test]
fn groups_grow_with_kinds_and_stop_at_the_limits() {
    let (gate, target) = (gate(), Target::default());
    let groups = |entries: &[ObjectRef]| Expansion::new(&gate, &target).level(entries).map(|groups| groups.len());
    assert_eq!(groups(&entries("v1", "Pod", limits::INSTALL_MEMBERS)), Ok(1));
    assert!(groups(&entries("v1", "Pod", limits::INSTALL_MEMBERS + 1)).unwrap_err().contains("more than 5000 members"));
    let spread: Vec<_> = (0..=256).map(|number| ObjectRef::new("v1", "Pod", &format!("n{number}"), "a")).collect();
    assert_eq!(groups(&spread[1..]), Ok(256));
    assert!(groups(&spread).unwrap_err().contains("more than 256 pairs"));
    let mut nested = Expansion::new(&gate, &target);
    assert!(spread[..8].chunks(1).all(|level| nested.level(level).is_ok()));
    assert!(nested.level(&spread[8..9]).unwrap_err().contains("more than 8 levels"));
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
        "5 of 5 ready, 5 unverified: Pod/m0, Pod/m1, Pod/m2, Pod/m3, Pod/m4"
    );
    assert!(!whole(None, &TargetState::unread(), true).holds());
}

#[test]
fn until_the_applier_holds_no_member_fails_the_link_and_none_is_missed() {
    let (applying, applied) = (TargetState::new(Why::Unhealthy, "pending"), TargetState::new(Why::Holds, ""));
    let early = whole(Some(&applying), &pods(&[Failed]), false);
    assert_eq!(
        (early.verdict, early.message.as_str()),
        (Progressing, "pending; 0 of 5 ready; Pod/m0: Failed; and 4 more")
    );
    assert!(!whole(Some(&applying), &pods(&[Ready; 5]), false).holds());
    assert_eq!(whole(Some(&applied), &pods(&[Failed]), false).verdict, Failed);
}

#[test]
fn a_job_that_is_gone_holds_only_if_it_was_created_and_never_seen_to_fail() {
    let key = key("batch/v1", "Job");
    for (has_applier, first, verdict) in [
        (true, &[][..], Ready),
        (true, &[Failed], Failed),
        (false, &[], Progressing),
        (false, &[Progressing; 5], Progressing),
        (false, &[Ready; 5], Ready),
    ] {
        let (target, mut stored) = (Target::default(), Vec::<MemberJob>::new());
        let mut roster = Roster::new(&key, &target, has_applier, &[]).unwrap();
        seen(&mut roster, first);
        roster.remember(&mut stored);
        let mut restored = Roster::new(&key, &target, has_applier, &stored).unwrap();
        assert_eq!(
            [seen(&mut roster, &[]).verdict, seen(&mut restored, &[]).verdict],
            [verdict; 2],
            "{has_applier} {first:?}"
        );
        assert_eq!(seen(&mut restored, &[Ready; 5]).verdict, Ready);
    }
}

#[test]
fn a_pin_refuses_another_object_an_older_one_and_other_pods() {
    let version = |uid: &str, generation: i64, image: &str| json!({"metadata": {"name": "m0", "uid": uid, "generation": generation}, "spec": {"template": {"spec": {"containers": [image]}}}});
    let pinned =
        ObjectRef { pin: pin_of(&version("a", 2, "new")).map(Box::new), ..ObjectRef::new("v1", "Pod", "", "m0") };
    let roster =
        Roster::new(&key("v1", "Pod"), &Target { objects: Some([pinned].into()), ..Target::default() }, false, &[])
            .unwrap();
    for (found, verdict) in [
        (version("a", 2, "new"), Ready),
        (version("a", 3, "new"), Ready),
        (version("a", 1, "old"), Progressing),
        (version("a", 3, "old"), Failed),
        (version("b", 2, "new"), Failed),
    ] {
        let admitted =
            roster.admit(&RawObject::from_value(&found).unwrap(), Membership::Member(Judgement::new(Ready, "")));
        assert!(matches!(admitted, Membership::Member(it) if it.verdict == verdict), "{found}");
    }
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
            secret: String::new(),
            uid: String::new(),
            revision,
            status: status.into(),
        };
        let records: Vec<_> = statuses.split_whitespace().zip(1..).map(record).collect();
        let records: Vec<_> = records.iter().collect();
        let (state, record) = release::select(&HelmRelease { name: "a".into(), revision }, "web", &records);
        assert_eq!((state.verdict, record.is_some()), (verdict, has_members), "{statuses} {revision:?}");
    }
}

#[test]
fn a_pod_spec_that_its_controller_only_respelt_is_the_one_that_was_applied() {
    let pod_spec = |container: serde_json::Value| {
        let spec = json!({"template": {"spec": {"containers": [container]}}});
        let rollout =
            json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"uid": "a"}, "spec": spec});
        pin_of(&rollout).unwrap().pod_spec.unwrap()
    };
    let applied = pod_spec(json!({"image": "web:1", "tty": false, "args": [], "resources": {"limits": {"cpu": 0.5}}}));
    assert_eq!(applied, pod_spec(json!({"image": "web:1", "resources": {"limits": {"cpu": "500m"}}})));
    assert_ne!(applied, pod_spec(json!({"image": "web:2"})));
    assert_ne!(applied, pod_spec(json!({"image": "web:1", "args": [""]})));
}
