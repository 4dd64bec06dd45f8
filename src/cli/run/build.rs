//! Builds a gate from the command line.

use std::time::Duration;

use super::{
    Draft, manifests,
    words::{Word, Words},
};
use crate::{
    api::{
        self, Destination, HelmRelease, HttpProbe, Link, MinReady, Probe, Selector, Span, Spec, State, Target,
        TcpProbe, format_duration, limits,
    },
    cli::{Error, flags},
    cluster::{Api, ApiResource, api_resources, resolve_name},
};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Without a file")]
#[allow(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Settings {
    /// The budget of each link [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    budget: Option<Duration>,
    /// How long each link must hold without a break
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    stable_for: Option<Duration>,
    /// Fail a link once nothing has advanced for this long
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    no_progress_for: Option<Duration>,
    /// Of named objects and sets: Ready, Exists, Absent, Serving or Succeeded [default: Ready]
    #[arg(long, value_parser = state)]
    state: Option<State>,
    /// Wait for the set of objects with these labels
    #[arg(short = 'l', long, value_parser = Selector::parse, conflicts_with_all = ["then", "all"])]
    selector: Option<Selector>,
    /// Wait for the set of all objects of the type
    #[arg(long, conflicts_with = "then")]
    all: bool,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// How many members of a set must hold, such as 2 or 75% [default: all]
    #[arg(long, value_name = "COUNT", value_parser = min_ready)]
    min_ready: Option<MinReady>,
    /// Wait also for all that the named Kustomization, HelmRelease or Application applied
    #[arg(long)]
    contents: bool,
    /// The revision of --helm-release that must be deployed [default: the latest]
    #[arg(long, value_name = "NUMBER", requires = "helm_release")]
    revision: Option<i32>,
    /// Members of a whole install to leave out, such as Ingress or Job/optional-*. May be repeated
    #[arg(long, value_name = "KIND[/NAME]", value_delimiter = ',')]
    except: Vec<String>,
}

/// The gate that was asked for. Until discovery has been read, an object's `kind` holds its type as it was written.
pub struct Request(Spec);

impl Request {
    pub fn read(words: &Words, settings: &Settings) -> Result<Self, Error> {
        let span = |duration: Option<Duration>| Some(Span::from(format_duration(duration?.try_into().ok()?).as_str()));
        let link = |words: &Vec<Word>| {
            Ok(Link {
                wait_for: settings.targets(words)?,
                stable_for: span(settings.stable_for),
                no_progress_for: span(settings.no_progress_for),
                ..Link::default()
            })
        };
        let links = words.0.iter().map(link).collect::<Result<Vec<_>, Error>>()?;
        let has = |is_wanted: fn(&Target) -> bool| links.iter().flat_map(|link| &link.wait_for).any(is_wanted);
        let is_for_objects = settings.state.is_some() || settings.all_namespaces || settings.contents;
        let releases = words.0.iter().flatten().filter(|word| matches!(word, Word::HelmRelease(_))).count();
        let mistakes = [
            (
                words.0.iter().all(Vec::is_empty),
                "name what to wait for: TYPE/NAME, --helm-release, --manifests, --url, --tcp, or a gate with --filename",
            ),
            (settings.revision.is_some() && releases > 1, "--revision is for one --helm-release"),
            (links.iter().any(|link| link.wait_for.is_empty()), "--then needs a target before it and after it"),
            (
                !settings.except.is_empty() && !has(Target::is_install),
                "--except is for --helm-release, --manifests and --contents",
            ),
            (settings.is_set() && !has(Target::is_set), "-l and --all need a type, as in: pods -l app=web"),
            (settings.min_ready.is_some() && !settings.is_set(), "--min-ready is for a set: give -l or --all"),
            (is_for_objects && !has(Target::names_kind), "--state, --contents and -A are for named objects and sets"),
        ];
        if let Some((_, mistake)) = mistakes.iter().find(|(is_made, _)| *is_made) {
            return Err(Error::BadInput((*mistake).into()));
        }
        Ok(Self(Spec { links, budget: span(settings.budget), ..Spec::default() }))
    }

    pub fn has_type_names(&self) -> bool {
        let mut targets = self.0.links.iter().flat_map(|link| &link.wait_for);
        targets.any(|target| {
            target.names_kind() || target.except.iter().flatten().any(|it| it.starts_with(char::is_lowercase))
        })
    }

    /// `api` is needed if it `has_type_names`.
    pub async fn into_draft(self, api: Option<&Api>, name: Option<&str>) -> Result<Draft, Error> {
        let unlisted = |error| Error::Unreachable(format!("cannot list the cluster's resource types: {error}"));
        let resources = if let Some(api) = api { api_resources(api).await.map_err(unlisted)? } else { Vec::new() };
        let Self(mut spec) = self;
        for index in 0..spec.links.len() {
            for target in spec.links[index].wait_for.iter_mut().filter(|target| target.names_kind()) {
                (target.api_version, target.kind) = resolve(&resources, &target.kind)?;
            }
            for pattern in spec.links[index].wait_for.iter_mut().flat_map(|target| target.except.iter_mut().flatten()) {
                let (written, name) = pattern.split_at(pattern.find('/').unwrap_or(pattern.len()));
                *pattern = format!("{}{name}", resolve_name(&resources, written).map_or(written, |found| &found.kind));
            }
            spec.links[index].name = link_name(&spec.links[index].wait_for[0], &spec.links[..index]);
        }
        let name = name.map_or_else(|| format!("wait-for-{}", spec.links[spec.links.len() - 1].name), str::to_owned);
        match api::validate_unstored(&spec, "", &name).first() {
            Some(problem) => Err(Error::BadInput(format!("the gate that these arguments make is invalid: {problem}"))),
            None => Ok(Draft { name, namespace: None, spec, object: None }),
        }
    }
}

impl Settings {
    fn is_set(&self) -> bool {
        self.selector.is_some() || self.all
    }

    fn targets(&self, words: &[Word]) -> Result<Vec<Target>, Error> {
        let (mut targets, mut names) = (Vec::new(), Vec::new());
        let install = Target { except: self.except(), ..Target::default() };
        for word in words {
            match word {
                Word::Name(name) => names.push(name.as_str()),
                Word::HelmRelease(name) => {
                    let release = HelmRelease { name: name.clone(), revision: self.revision };
                    targets.push(Target { helm_release: Some(Box::new(release)), ..install.clone() });
                }
                Word::Manifests(path) => {
                    targets.push(Target { objects: Some(manifests::read(path)?.into()), ..install.clone() });
                }
                Word::Url(url) => {
                    let http = HttpProbe { url: Some(url.clone()), ..HttpProbe::default() };
                    targets.push(checked("--url", Target { http: Some(Box::new(http)), ..Target::default() })?);
                }
                Word::Tcp(address) => {
                    let tcp = TcpProbe { address: Some(address.clone()), ..TcpProbe::default() };
                    targets.push(checked("--tcp", Target { tcp: Some(Box::new(tcp)), ..Target::default() })?);
                }
            }
        }
        let objects = types_and_names(&names, self.is_set()).map_err(Error::BadInput)?;
        targets.extend(objects.into_iter().map(|(written, name)| Target {
            kind: written.into(),
            name: name.map(str::to_owned),
            selector: self.selector.clone().map(Box::new),
            all: self.all.then_some(true),
            all_namespaces: self.all_namespaces.then_some(true),
            min_ready: self.min_ready.clone(),
            state: self.state,
            contents: self.contents.then_some(true),
            except: self.except().filter(|_| self.contents),
            ..Target::default()
        }));
        Ok(targets)
    }

    fn except(&self) -> Option<Box<[String]>> {
        (!self.except.is_empty()).then(|| self.except.clone().into())
    }
}

fn checked(flag: &str, target: Target) -> Result<Target, Error> {
    match target.probe().and_then(|probe| probe.mistakes().pop()) {
        Some((_, mistake)) => Err(Error::BadInput(format!("{flag}: {mistake}"))),
        None => Ok(target),
    }
}

/// kubectl's forms: `type/name ...`, `type,... name ...`, and for a set `type,...` alone.
fn types_and_names<'a>(words: &[&'a str], is_set: bool) -> Result<Vec<(&'a str, Option<&'a str>)>, String> {
    let slashed: Vec<_> = words.iter().filter_map(|word| word.split_once('/')).collect();
    match words {
        [] => Ok(Vec::new()),
        _ if words.iter().any(|word| word.contains("://")) => Err("write --url before a URL".into()),
        [types] if is_set && slashed.is_empty() => Ok(types.split(',').map(|written| (written, None)).collect()),
        _ if is_set => Err("-l and --all take a type and no names, as in: pods -l app=web".into()),
        _ if slashed.len() == words.len() => {
            Ok(slashed.into_iter().map(|(written, name)| (written, Some(name))).collect())
        }
        _ if !slashed.is_empty() => Err("write every target as TYPE/NAME, or else one type and then its names".into()),
        [alone] if [".yaml", ".yml", ".json"].iter().any(|end| alone.ends_with(end)) => {
            Err(format!("write -f {alone} to run the gate in it, or --manifests {alone} to wait for its objects"))
        }
        [alone] => Err(format!("say which: {alone}/NAME, {alone} -l SELECTOR or {alone} --all")),
        [types, names @ ..] => {
            Ok(types.split(',').flat_map(|written| names.iter().map(move |name| (written, Some(*name)))).collect())
        }
    }
}

/// The `apiVersion` and kind. `Kind.version.group` needs no discovery, so it can name a kind that is yet to come.
fn resolve(resources: &[ApiResource], written: &str) -> Result<(String, String), Error> {
    let is_version =
        |text: &str| text.strip_prefix('v').is_some_and(|rest| rest.starts_with(|it: char| it.is_ascii_digit()));
    match (resolve_name(resources, written), &written.splitn(3, '.').collect::<Vec<_>>()[..]) {
        (Some(found), _) => Ok((found.api_version.clone(), found.kind.clone())),
        (None, [kind, version, group]) if kind.starts_with(char::is_uppercase) && is_version(version) => {
            Ok((format!("{group}/{version}"), (*kind).to_owned()))
        }
        _ => Err(Error::BadInput(format!(
            "the cluster has no resource type {written:?}: for one that is not installed yet, write it in full, as in \
             Certificate.v1.cert-manager.io"
        ))),
    }
}

/// After its first target.
fn link_name(first: &Target, earlier: &[Link]) -> String {
    let of_release = first.helm_release.as_ref().map(|release| &release.name);
    let words = match first.probe().and_then(Probe::destination) {
        Some(Destination::Host { name, port }) => format!("{name}-{port}"),
        _ => of_release.or(first.name.as_ref()).unwrap_or(&first.kind).clone(),
    };
    let words = words.to_lowercase();
    let label: String =
        words.replace(|it: char| !it.is_ascii_alphanumeric(), "-").chars().take(limits::LABEL_CHARS - 3).collect();
    let label = Some(label.trim_matches('-')).filter(|label| !label.is_empty()).unwrap_or("manifests");
    let numbered = (2..=earlier.len() + 1).map(|number| format!("{label}-{number}"));
    [label.to_owned()]
        .into_iter()
        .chain(numbered)
        .find(|name| earlier.iter().all(|link| link.name != *name))
        .unwrap_or_default()
}

fn state(text: &str) -> Result<State, &'static str> {
    let states = [State::Ready, State::Exists, State::Absent, State::Serving, State::Succeeded];
    let found = states.into_iter().find(|state| state.to_string().eq_ignore_ascii_case(text));
    found.ok_or("write Ready, Exists, Absent, Serving or Succeeded")
}

fn min_ready(text: &str) -> Result<MinReady, &'static str> {
    let written = text.parse::<i64>().map_or_else(|_| text.into(), serde_json::Value::from);
    let parsed = serde_json::from_value::<MinReady>(written).ok().filter(|it| it.get().is_some());
    parsed.ok_or("write a count, or a percentage from 1% to 100%")
}
