//! Builds a gate from the command line.

use std::time::Duration;

use super::{
    Draft, manifests,
    words::{LinkWords, Word, Words},
};
use crate::{
    api::{
        self, Destination, HelmRelease, HttpProbe, Link, Probe, Span, Spec, Target, TcpProbe, format_duration, limits,
    },
    cli::{Error, flags},
    cluster::{Api, Discovery, ServedKind, resolve_name},
    projects::spec_problems,
};

#[derive(Debug, Default, clap::Args)]
#[command(next_help_heading = "Without a file, for every link")]
pub struct Settings {
    /// The budget of each link [default: 5m, or 24h with --member-budget]
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    budget: Option<Duration>,
    /// The budget of each member of a set or an install, counted from when all that it depends on is ready
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    member_budget: Option<Duration>,
    /// How long each link must stay ready without a break
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    stable_for: Option<Duration>,
    /// Fail a link once nothing has advanced for this long
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    no_progress_for: Option<Duration>,
    /// Fail a link once one cause has stood for this long
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    fail_on_cause: Option<Duration>,
}

/// The gate that was asked for. Until discovery has been read, an object's `kind` is its type as it was written.
pub struct Request(Spec);

impl Request {
    pub fn read(words: &Words, settings: &Settings) -> Result<Self, Error> {
        let span = |duration: Option<Duration>| Some(Span::from(format_duration(duration?.try_into().ok()?).as_str()));
        let link = |(index, link): (usize, &LinkWords)| {
            let place = if words.0.len() > 1 { format!("link {}: ", index + 1) } else { String::new() };
            if let Some(mistake) = mistake(link) {
                return Err(Error::BadInput(format!("{place}{mistake}")));
            }
            Ok(Link {
                wait_for: targets(link)?,
                member_budget: span(settings.member_budget),
                fail_on_cause: span(settings.fail_on_cause),
                stable_for: span(settings.stable_for),
                no_progress_for: span(settings.no_progress_for),
                ..Link::default()
            })
        };
        if words.0.iter().all(|link| link.targets.is_empty()) {
            let advice = "TYPE/NAME, --helm-release, --manifests, --url, --tcp, or a gate with --filename";
            return Err(Error::BadInput(format!("name what to wait for: {advice}")));
        }
        let links = words.0.iter().enumerate().map(link).collect::<Result<_, _>>()?;
        Ok(Self(Spec { links, budget: span(settings.budget), ..Spec::default() }))
    }

    pub fn spec(&self) -> &Spec {
        &self.0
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
        let resources = if let Some(api) = api {
            Discovery::new(api.clone()).all_kinds().await.map_err(unlisted)?
        } else {
            Vec::new()
        };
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
        let problem = api::validate_unstored(&spec, "", &name).into_iter().chain(spec_problems(&spec)).next();
        match problem {
            Some(problem) => Err(Error::BadInput(format!("the gate that these arguments make is invalid: {problem}"))),
            None => Ok(Draft { name, namespace: None, spec, object: None }),
        }
    }
}

/// Above all, a flag that applies to nothing in its link: it was probably meant for another.
fn mistake(link: &LinkWords) -> Option<&'static str> {
    let count = |is_wanted: fn(&Word) -> bool| link.targets.iter().filter(|word| is_wanted(word)).count();
    let has_names = count(|word| matches!(word, Word::Name(_))) > 0;
    let releases = count(|word| matches!(word, Word::HelmRelease(_)));
    let has_install = releases + count(|word| matches!(word, Word::Manifests(_))) > 0 || link.contents.is_some();
    let is_for_objects = link.state.is_some() || link.all_namespaces.is_some() || link.contents.is_some();
    let mistakes = [
        (link.targets.is_empty(), "--then needs a target before it and after it"),
        (link.selector.is_some() && link.all.is_some(), "-l cannot be used with --all"),
        (link.is_set() && !has_names, "-l and --all need a type in the same link, as in: pods -l app=web"),
        (link.min_ready.is_some() && !link.is_set(), "--min-ready is for a set: give -l or --all in the same link"),
        (is_for_objects && !has_names, "--state, --contents and -A are for named objects and sets in the same link"),
        (
            link.revision.is_some() && releases != 1 && (releases > 0 || !has_names),
            "--revision is for one --helm-release, or for Flux or Argo CD objects, in the same link",
        ),
        (
            releases > 0 && link.revision.as_ref().is_some_and(|it| it.parse::<i32>().is_err()),
            "the --revision of a --helm-release is a number, as `helm history` shows it",
        ),
        (link.revision.as_ref().is_some_and(|it| it.trim().is_empty()), "--revision is empty: is a variable not set?"),
        (
            !link.except.is_empty() && !has_install,
            "--except is for --helm-release, --manifests and --contents in the same link",
        ),
    ];
    mistakes.into_iter().find_map(|(is_made, mistake)| is_made.then_some(mistake))
}

fn targets(link: &LinkWords) -> Result<Vec<Target>, Error> {
    let (mut targets, mut names) = (Vec::new(), Vec::new());
    let install = Target { except: (!link.except.is_empty()).then(|| link.except.clone().into()), ..Target::default() };
    for word in &link.targets {
        match word {
            Word::Name(name) => names.push(name.as_str()),
            Word::HelmRelease(name) => {
                let release =
                    HelmRelease { name: name.clone(), revision: link.revision.as_ref().and_then(|it| it.parse().ok()) };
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
    let objects = types_and_names(&names, link.is_set()).map_err(Error::BadInput)?;
    let has_release = targets.iter().any(|target| target.helm_release.is_some());
    targets.extend(objects.into_iter().map(|(written, name)| Target {
        kind: written.into(),
        name: name.map(str::to_owned),
        selector: link.selector.clone().map(Box::new),
        all: link.all,
        all_namespaces: link.all_namespaces,
        min_ready: link.min_ready.clone(),
        state: link.state,
        contents: link.contents,
        at_revision: link.revision.as_deref().filter(|_| !has_release).map(|it| it.trim().into()),
        except: link.contents.and(install.except.clone()),
        ..Target::default()
    }));
    Ok(targets)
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
fn resolve(resources: &[ServedKind], written: &str) -> Result<(String, String), Error> {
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
