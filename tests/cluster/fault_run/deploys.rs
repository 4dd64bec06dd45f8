//! Gates whose two targets get new versions during the faults. Each link captures the version that it judged.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use fastrand::Rng;
use jiff::Timestamp;

use super::{
    player::insist,
    timeline::{LINKS, SPREAD},
    witness::Statuses,
};
use crate::support::{Namespace, Value, WIDGET_API, json, text, timestamp};

const DEPLOYS: usize = 6;

#[derive(Clone, Copy, Debug)]
struct Version {
    is_healthy: bool,
    confirmed: Timestamp,
}

#[derive(Debug)]
pub struct DeployedGate {
    name: String,
    uid: String,
    /// Of each link's target, by number.
    versions: [Vec<Version>; 2],
}

impl DeployedGate {
    pub fn create(ns: &Namespace, number: usize) -> Self {
        let mut gate = Self { name: format!("deployed-{number}"), uid: String::new(), versions: Default::default() };
        let links = LINKS.map(|link| {
            let name = format!("{}-{link}", gate.name);
            let target = json!({"apiVersion": WIDGET_API, "kind": "Widget", "name": name, "cel": "spec.healthy",
                "capture": {link: "string(spec.version)"}});
            // The window leaves time for the first target to change behind the run.
            json!({"name": link, "budget": "8s", "stableFor": format!("{}s", number % 3), "waitFor": [target]})
        });
        gate.deploy(ns, 0, true);
        gate.deploy(ns, 1, true);
        gate.uid = text(&ns.try_gate(&gate.name, &json!({"links": links})).unwrap().get()["metadata"]["uid"]).into();
        gate
    }

    fn deploy(&mut self, ns: &Namespace, link: usize, is_healthy: bool) {
        let name = format!("{}-{}", self.name, LINKS[link]);
        let path = format!("/apis/{WIDGET_API}/namespaces/{}/widgets/{name}", ns.name);
        let spec = json!({"version": self.versions[link].len(), "healthy": is_healthy});
        let widget = json!({"apiVersion": WIDGET_API, "kind": "Widget", "metadata": {"name": name}, "spec": spec});
        insist(|| ns.cluster.api().apply(&path, &widget));
        self.versions[link].push(Version { is_healthy, confirmed: Timestamp::now() });
    }

    fn judged(status: &Value, link: usize) -> Option<usize> {
        text(&status["captured"][LINKS[link]]).parse().ok()
    }

    /// Whether its last status is the result for the last versions.
    pub fn has_verdict(&self, statuses: &Statuses) -> bool {
        let status = statuses.get(&self.uid).and_then(|all| all.last()).unwrap_or(&Value::Null);
        let broken = self.versions.iter().position(|versions| !versions.last().unwrap().is_healthy);
        let has_judged_last = |link: usize| Self::judged(status, link) == Some(self.versions[link].len() - 1);
        status["phase"] == if broken.is_some() { "Failed" } else { "Passed" }
            && (0..broken.unwrap_or(2)).all(has_judged_last)
    }

    /// A pass must be of healthy versions, which nothing had replaced when its last link began.
    fn is_false_pass(&self, status: &Value) -> bool {
        let is_right = |link: usize| {
            let Some(judged) = Self::judged(status, link) else { return false };
            let (versions, began) = (&self.versions[link], timestamp(&status["links"][1]["startedAt"]));
            versions[judged].is_healthy && versions.get(judged + 1).is_none_or(|next| next.confirmed > began)
        };
        status["phase"] == "Passed" && !(0..2).all(is_right)
    }

    pub fn describe_wrong(&self, statuses: &Statuses) -> Option<String> {
        let all = statuses.get(&self.uid).map_or(&[][..], Vec::as_slice);
        match all.iter().find(|status| self.is_false_pass(status)) {
            Some(status) => Some(format!("a false pass of {self:?}\n  {status}\n")),
            None => (!self.has_verdict(statuses))
                .then(|| format!("no verdict on {self:?}\n  {:?}\n", all.last().map(Value::to_string))),
        }
    }
}

pub fn play(ns: &Namespace, gates: &mut [DeployedGate], start: Instant, rng: &mut Rng) {
    let mut agenda: Vec<_> = (0..gates.len() * DEPLOYS).map(|it| (rng.f64() * (SPREAD + 25.0), it / DEPLOYS)).collect();
    agenda.sort_by(|one, other| one.0.total_cmp(&other.0));
    for (second, gate) in agenda {
        sleep(Duration::from_secs_f64(second).saturating_sub(start.elapsed()));
        gates[gate].deploy(ns, rng.usize(..2), rng.u8(..4) > 0);
    }
}

#[test]
fn a_pass_of_a_broken_or_replaced_version_is_wrong() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let version = |is_healthy, second| Version { is_healthy, confirmed: at(second) };
    let versions = [vec![version(true, 0), version(false, 10), version(true, 20)], vec![version(true, 0)]];
    let gate = DeployedGate { name: String::new(), uid: "uid".into(), versions };
    let pass = |first: &str, second| json!({"phase": "Passed", "captured": {"first": first, "second": "0"}, "links": [{}, {"startedAt": at(second)}]});
    let is_wrong = |statuses: &[Value]| gate.describe_wrong(&[("uid".into(), statuses.to_vec())].into()).is_some();
    assert!(!is_wrong(&[pass("0", 5), pass("2", 25)]));
    assert!(is_wrong(&[pass("0", 5)]));
    assert!(is_wrong(&[pass("0", 15), pass("2", 25)]));
    assert!(is_wrong(&[pass("1", 15), pass("2", 25)]));
}
