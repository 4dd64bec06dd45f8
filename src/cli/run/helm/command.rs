//! Reads Helm's command line. It may have secrets, so no message quotes a value from it.

use std::{ffi::OsString, time::Duration};

use crate::cli::{
    Connection, Error, flags,
    run::words::{Word, Words},
};

/// The flags of Helm 3 and 4 that take the next word as their value.
const WITH_VALUE: &str = "burst-limit ca-file cascade cert-file color colour content-cache description history-max \
    key-file keyring kube-apiserver kube-as-group kube-as-user kube-ca-file kube-context kube-tls-server-name kube-token \
    kubeconfig labels name-template namespace output password post-renderer post-renderer-args qps registry-config repo \
    repository-cache repository-config set set-file set-json set-literal set-string timeout username v values version";
const SHORT: [(char, &str); 8] = [
    ('f', "values"),
    ('g', "generate-name"),
    ('h', "help"),
    ('i', "install"),
    ('l', "labels"),
    ('n', "namespace"),
    ('o', "output"),
    ('v', "v"),
];
/// A rollback takes these from the command that it undoes, and those that begin with `kube`.
const FOR_ROLLBACK: [&str; 7] =
    ["namespace", "burst-limit", "qps", "timeout", "history-max", "no-hooks", "force-conflicts"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Install,
    Upgrade,
    Rollback,
    Uninstall,
}

pub struct HelmCommand {
    /// The program, and its arguments.
    pub words: Vec<OsString>,
    pub action: Action,
    /// Only `uninstall` takes several.
    pub releases: Vec<String>,
    pub rolls_back: bool,
    /// By their long names. One that is given bare is `true`.
    flags: Vec<(String, String)>,
}

impl HelmCommand {
    /// `words` is not empty.
    pub fn parse(words: &[OsString], rolls_back: bool) -> Result<Self, Error> {
        let (flags, positional) = split(words.iter().skip(1).map(|word| word.to_string_lossy().into_owned()));
        let bad = |message: &str| Err(Error::BadInput(message.into()));
        let (action, names) = match positional.split_first().map(|(first, names)| (first.as_str(), names)) {
            Some(("install", names)) => (Action::Install, names),
            Some(("upgrade", names)) => (Action::Upgrade, names),
            Some(("rollback", names)) => (Action::Rollback, names),
            Some(("uninstall" | "delete" | "del" | "un", names)) => (Action::Uninstall, names),
            _ => return bad("after -- comes Helm's own command: helm install, upgrade, rollback or uninstall"),
        };
        let mut command = Self { words: words.to_vec(), action, releases: Vec::new(), rolls_back, flags };
        command.releases = match (action, names) {
            _ if command.changes_nothing() => Vec::new(),
            (Action::Uninstall, _) if rolls_back => return bad("--rollback cannot undo helm uninstall"),
            (Action::Install, [_]) => {
                return bad("give the release a name: one that Helm generates cannot be followed");
            }
            (Action::Uninstall, [_, ..]) => names.to_vec(),
            (Action::Install | Action::Upgrade, [name, _]) | (Action::Rollback, [name] | [name, _]) => {
                vec![name.clone()]
            }
            _ => {
                return bad(
                    "cannot find the release in Helm's command: check its arguments, and write a flag as --flag=value",
                );
            }
        };
        Ok(command)
    }

    pub fn changes_nothing(&self) -> bool {
        self.is_on("dry-run") || self.is_on("help")
    }

    pub fn undoes_its_failure(&self) -> bool {
        ["atomic", "rollback-on-failure", "cleanup-on-fail"].iter().any(|flag| self.is_on(flag))
    }

    pub fn orphans_pods(&self) -> bool {
        self.flag("cascade").is_some_and(|policy| policy == "orphan")
    }

    /// Helm answers SIGTERM in these by marking its revision as failed. In the others it would leave the release locked.
    pub fn can_be_cancelled(&self) -> bool {
        matches!(self.action, Action::Install | Action::Upgrade)
    }

    pub fn timeout(&self) -> Option<Duration> {
        flags::duration(&self.flag("timeout")?).ok().filter(|timeout| !timeout.is_zero())
    }

    pub fn connection(&self, own: &Connection) -> Result<Connection, Error> {
        own.of_helm_command(&|name| match name {
            "kube-as-group" => Some(self.values(name).collect::<Vec<_>>().join(",")).filter(|list| !list.is_empty()),
            _ => self.flag(name),
        })
    }

    /// Its releases become the first targets.
    pub fn with_releases(&self, words: &Words) -> Result<Words, Error> {
        let mut words = words.clone();
        if words.links[0].revision.is_some() || words.links[0].namespace.is_some() {
            let advice =
                "Helm's command decides the first link's revision and namespace: start another link with --then";
            return Err(Error::BadInput(advice.into()));
        }
        words.links[0].targets.splice(0..0, self.releases.iter().cloned().map(Word::HelmRelease));
        Ok(words)
    }

    /// The command that returns to `revision`.
    pub fn rollback_to(&self, revision: i64) -> Vec<OsString> {
        let kept =
            self.flags.iter().filter(|(name, _)| name.starts_with("kube") || FOR_ROLLBACK.contains(&name.as_str()));
        let arguments = ["rollback".into(), self.releases[0].clone(), revision.to_string()];
        let arguments = arguments.into_iter().chain(kept.map(|(name, value)| format!("--{name}={value}")));
        self.words[..1].iter().cloned().chain(arguments.map(OsString::from)).collect()
    }

    fn is_on(&self, name: &str) -> bool {
        self.flag(name).is_some_and(|value| !["", "false", "False", "FALSE", "f", "F", "0", "none"].contains(&&*value))
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.flags.iter().filter(move |(given, _)| given == name).map(|(_, value)| value.as_str())
    }

    fn flag(&self, name: &str) -> Option<String> {
        self.values(name).last().map(str::to_owned)
    }
}

/// The flags and the other words, as Go's pflag reads them.
fn split(mut words: impl Iterator<Item = String>) -> (Vec<(String, String)>, Vec<String>) {
    let (mut flags, mut positional) = (Vec::new(), Vec::<String>::new());
    while let Some(word) = words.next() {
        let is_install = positional.first().is_some_and(|action| action == "install");
        let takes_value =
            |name: &str| WITH_VALUE.split(' ').any(|it| it == name) || (name == "server-side" && !is_install);
        if word == "--" {
            positional.extend(words.by_ref());
        } else if let Some(long) = word.strip_prefix("--") {
            flags.push(match long.split_once('=') {
                Some((name, value)) => (name.to_owned(), value.to_owned()),
                None if takes_value(long) => (long.to_owned(), words.next().unwrap_or_default()),
                None => (long.to_owned(), "true".to_owned()),
            });
        } else if let Some(letters) = word.strip_prefix('-').filter(|letters| !letters.is_empty()) {
            for (at, letter) in letters.char_indices() {
                let name = SHORT.iter().find(|(short, _)| *short == letter).map_or("", |(_, name)| name);
                let rest = &letters[at + letter.len_utf8()..];
                let value = match rest.strip_prefix('=') {
                    Some(value) => Some(value.to_owned()),
                    None if takes_value(name) && rest.is_empty() => Some(words.next().unwrap_or_default()),
                    None => takes_value(name).then(|| rest.to_owned()),
                };
                flags.push((name.to_owned(), value.clone().unwrap_or("true".into())));
                if value.is_some() {
                    break;
                }
            }
        } else {
            positional.push(word);
        }
    }
    (flags, positional)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<HelmCommand, Error> {
        HelmCommand::parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>(), false)
    }

    #[test]
    fn the_release_and_its_namespace_are_found_wherever_the_flags_stand() {
        for line in [
            "helm upgrade --install web ./chart -n shop",
            "helm -n other --namespace=shop upgrade -i --set a=b --set upgrade web ./chart",
            "helm upgrade -inshop -f - --wait web --server-side auto ./chart",
            "helm install --server-side web ./chart -n=shop --description -n",
            "helm rollback --timeout 1m web 3 --namespace shop",
            "helm -n shop del --cascade orphan -- web",
        ] {
            let command = parse(line).unwrap();
            assert_eq!(
                (command.releases.join(" "), command.flag("namespace")),
                ("web".into(), Some("shop".into())),
                "{line}"
            );
            assert!(!command.changes_nothing(), "{line}");
        }
    }

    #[test]
    fn what_cannot_be_followed_is_refused_with_no_value_quoted() {
        for line in
            ["helm", "helm diff upgrade a hunter2", "helm install -g hunter2", "helm upgrade --new hunter2 web ./chart"]
        {
            assert!(!parse(line).err().unwrap().to_string().contains("hunter2"), "{line}");
        }
        assert!(parse("helm install --dry-run=server -g ./chart").unwrap().changes_nothing());
        assert!(!parse("helm install --dry-run= web ./chart").unwrap().changes_nothing());
        assert!(!parse("helm install --dry-run=none web ./chart").unwrap().changes_nothing());
    }

    #[test]
    fn a_rollback_goes_to_the_same_place_and_keeps_as_much_history() {
        let command = parse("helm3 upgrade web . -n shop --kube-context b --set a=b --history-max 0 --atomic").unwrap();
        let expected = "helm3 rollback web 4 --namespace=shop --kube-context=b --history-max=0";
        assert_eq!(command.rollback_to(4).join(" ".as_ref()), expected);
    }
}
