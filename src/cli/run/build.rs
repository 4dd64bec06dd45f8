//! Builds a gate from the command line.

use std::collections::BTreeSet;

use super::{
    Draft, Source,
    file::Inputs,
    goal::{FieldSelector, Goal},
    json_path::literal,
    manifests,
    timings::span,
    words::{LinkWords, Word},
};
use crate::{
    api::{self, Destination, HelmRelease, HttpProbe, Link, ObjectRef, Probe, Spec, State, Target, TcpProbe, limits},
    cli::{Error, names},
    cluster::{Api, Discovery, ServedKind, resolve_name},
    projects::spec_problems,
};

/// The gate that was asked for. Until discovery has been read, a target with no `apiVersion` has its type, as it was
/// written, for its `kind`.
pub struct Request<'a> {
    pub spec: Spec,
    source: &'a Source<'a>,
}

impl<'a> Request<'a> {
    pub fn read(source: &'a Source<'a>, mut inputs: Inputs) -> Result<Self, Error> {
        let Source { words, timings, .. } = source;
        if words.names_no_target() {
            let advice = "TYPE/NAME, --helm-release, --filename, --url or --tcp";
            return Err(Error::BadInput(format!("name what to wait for: {advice}")));
        }
        let link = |(index, link): (usize, &LinkWords)| {
            let place = if words.links.len() > 1 { format!("link {}: ", index + 1) } else { String::new() };
            if let Some(mistake) = mistake(link) {
                return Err(Error::BadInput(format!("{place}{mistake}")));
            }
            Ok(Link {
                wait_for: targets(link, &mut inputs, words.is_recursive == Some(true))?,
                ..timings.of_link(index)
            })
        };
        let links = words.links.iter().enumerate().map(link).collect::<Result<_, _>>()?;
        Ok(Self { spec: Spec { links, budget: timings.budget.map(span), ..Spec::default() }, source })
    }

    /// Whether it has names of types to look up.
    pub fn needs_cluster(&self) -> bool {
        self.spec.targets().any(|(_, target)| {
            has_written_type(target) || target.except.iter().flatten().any(|it| it.starts_with(char::is_lowercase))
        })
    }

    /// `api` is needed if it `needs_cluster`.
    pub async fn into_draft(self, api: Option<&Api>) -> Result<Draft, Error> {
        let unlisted = |error| Error::Unreachable(format!("cannot list the cluster's resource types: {error}"));
        let kinds = if let Some(api) = api {
            Discovery::new(api.clone()).all_kinds().await.map_err(unlisted)?
        } else {
            Vec::new()
        };
        let Self { mut spec, source } = self;
        for (index, words) in source.words.links.iter().enumerate() {
            let targets = std::mem::take(&mut spec.links[index].wait_for);
            spec.links[index].wait_for = targets.into_iter().flat_map(|it| expand_category(&kinds, it)).collect();
            for target in spec.links[index].wait_for.iter_mut().filter(|target| has_written_type(target)) {
                let served = resolve_name(&kinds, &target.kind).zip(api);
                (target.api_version, target.kind) = resolve(&kinds, &target.kind)?;
                target.filter = words.field_selector.as_ref().map(|fields| fields.to_cel(&target.kind).into());
                let Some((resource, api)) = served else { continue };
                let collection = names::collection_of(resource, target.namespace_or(api.default_namespace()));
                if let Some(fields) = &words.field_selector {
                    check_fields(api, &collection, fields).await?;
                } else if source.is_kubectl_wait && index == 0 {
                    pin_deletion(api, &collection, target).await;
                }
            }
            for pattern in spec.links[index].wait_for.iter_mut().flat_map(|target| target.except.iter_mut().flatten()) {
                let (written, name) = pattern.split_at(pattern.find('/').unwrap_or(pattern.len()));
                *pattern = format!("{}{name}", resolve_name(&kinds, written).map_or(written, |found| &found.kind));
            }
            allow_deleted_kinds(&mut spec.links[index].wait_for);
            spec.links[index].name = link_name(&spec.links[index].wait_for[0], &spec.links[..index]);
        }
        let last = &spec.links[spec.links.len() - 1].name;
        let name = source.name.map_or_else(|| format!("wait-for-{last}"), str::to_owned);
        let problem = api::validate_unstored(&spec, "", &name).into_iter().chain(spec_problems(&spec)).next();
        match problem {
            Some(problem) => Err(Error::BadInput(format!("the gate that these arguments make is invalid: {problem}"))),
            None => Ok(Draft { name, namespace: None, spec, object: None }),
        }
    }
}

fn has_written_type(target: &Target) -> bool {
    target.names_kind() && target.api_version.is_empty()
}

/// A kind goes with its definition, so its objects are gone too.
fn allow_deleted_kinds(targets: &mut [Target]) {
    let definitions = targets.iter().filter(|it| it.kind == "CustomResourceDefinition" && it.state() == State::Absent);
    let groups: Vec<_> = definitions.filter_map(|it| Some(it.name.as_ref()?.split_once('.')?.1.to_owned())).collect();
    for target in targets.iter_mut().filter(|it| groups.iter().any(|group| group == it.group())) {
        target.allow_unserved = Some(true);
    }
}

/// A category, such as `all`, has kinds of which there may be no object, so it is only for a set that should be gone.
fn expand_category(kinds: &[ServedKind], target: Target) -> Vec<Target> {
    let is_category = has_written_type(&target) && resolve_name(kinds, &target.kind).is_none();
    let members = kinds.iter().filter(|it| it.is_listable && it.categories.contains(&target.kind));
    let types: BTreeSet<_> = members.map(|it| it.resource.to_string()).collect();
    if !is_category || types.is_empty() || !target.is_set() || target.state() != State::Absent {
        return vec![target];
    }
    types.into_iter().map(|kind| Target { kind, ..target.clone() }).collect()
}

/// A misspelt field would select nothing, which `--for=delete` takes for success. Only the API server knows the fields.
async fn check_fields(api: &Api, collection: &kube::core::Request, fields: &FieldSelector) -> Result<(), Error> {
    match names::list(api, collection, "", &fields.written).await {
        Ok(_) => Ok(()),
        Err(error) if error.code() == Some(400) => Err(Error::BadInput(format!("--field-selector: {error}"))),
        Err(error) => Err(Error::Unreachable(format!("cannot check --field-selector: {error}"))),
    }
}

/// A controller replaces its object under the same name, as a StatefulSet does its pods. kubectl then counts it as
/// deleted.
async fn pin_deletion(api: &Api, collection: &kube::core::Request, target: &mut Target) {
    let Some(name) = target.name.as_ref().filter(|_| target.state() == State::Absent) else { return };
    let found = names::list(api, collection, "", &format!("metadata.name={name}")).await.unwrap_or_default();
    if let [object] = &found[..]
        && object.owner_references.iter().flatten().any(|owner| owner.controller == Some(true))
        && let Some(uid) = &object.uid
    {
        (target.name, target.all) = (None, Some(true));
        target.filter = Some(format!("metadata.uid == {}", literal(uid)).into());
    }
}

/// Above all, a flag that applies to nothing in its link: it was probably meant for another.
fn mistake(link: &LinkWords) -> Option<&'static str> {
    let count = |is_wanted: fn(&Word) -> bool| link.targets.iter().filter(|word| is_wanted(word)).count();
    let has_names = count(|word| matches!(word, Word::Name(_))) > 0;
    let releases = count(|word| matches!(word, Word::HelmRelease(_)));
    let has_files = count(|word| matches!(word, Word::Manifests(_) | Word::File(_) | Word::Kustomization(_))) > 0;
    let has_check = link.state.is_some() || !link.goals.is_empty();
    let has_install = releases > 0 || (has_files && !has_check) || link.contents.is_some();
    let is_for_names = link.all_namespaces.is_some() || link.contents.is_some();
    let mistakes = [
        (link.targets.is_empty(), "--then needs a target before it and after it"),
        (
            link.is_set() && !has_names,
            "-l, --all and --field-selector need a type in the same link, as in: pods -l app=web",
        ),
        (link.min_ready.is_some() && !link.is_set(), "--min-ready is for a set: give -l or --all in the same link"),
        (is_for_names && !has_names, "--contents and -A are for named objects and sets in the same link"),
        (has_check && !has_names && !has_files, "--state and --for are for objects, sets and files in the same link"),
        (link.state.is_some() && !link.goals.is_empty(), "--state cannot be used with --for"),
        (link.goals.contains(&Goal::Delete) && link.goals.len() > 1, "--for=delete cannot be used with another --for"),
        (
            link.revision.is_some() && releases != 1 && (releases > 0 || !has_names),
            "--revision is for one --helm-release, or for Flux or Argo CD objects, in the same link",
        ),
        (
            releases > 0 && link.revision.as_ref().is_some_and(|it| it.parse::<i32>().is_err()),
            "the --revision of a --helm-release is a number, as `helm history` shows it",
        ),
        (link.revision.as_ref().is_some_and(|it| it.trim().is_empty()), super::EMPTY_REVISION),
        (
            !link.except.is_empty() && !has_install,
            "--except is for --helm-release, --contents, and files with no --for, in the same link",
        ),
    ];
    mistakes.into_iter().find_map(|(is_made, mistake)| is_made.then_some(mistake))
}

fn targets(link: &LinkWords, inputs: &mut Inputs, is_recursive: bool) -> Result<Vec<Target>, Error> {
    let (mut targets, mut names, mut objects) = (Vec::new(), Vec::new(), Vec::new());
    let here =
        Target { namespace: link.namespace.clone().filter(|_| link.all_namespaces.is_none()), ..Target::default() };
    let install = Target { except: (!link.except.is_empty()).then(|| link.except.clone().into()), ..here.clone() };
    // With no check of their own, a file's objects are a whole install.
    let is_install = link.state.is_none() && link.goals.is_empty();
    for word in &link.targets {
        let mut add = |listed: Vec<ObjectRef>| {
            if is_install {
                return Some(Target { objects: Some(listed.into()), ..install.clone() });
            }
            objects.extend(listed.into_iter().map(|ObjectRef { api_version, kind, name, namespace, .. }| Target {
                namespace: namespace.or(here.namespace.clone()),
                name: Some(name),
                api_version,
                kind,
                ..Target::default()
            }));
            None
        };
        match word {
            Word::Name(name) => names.push(name.as_str()),
            Word::HelmRelease(name) => {
                let revision = link.revision.as_ref().and_then(|it| it.parse().ok());
                let release = HelmRelease { revision, ..HelmRelease::named(name) };
                targets.push(Target { helm_release: Some(Box::new(release)), ..install.clone() });
            }
            Word::Manifests(path) => targets.extend(add(manifests::read(path, is_recursive, is_install)?)),
            Word::File(path) => targets.extend(add(inputs.take_objects(path, is_install)?)),
            Word::Kustomization(directory) => targets.extend(add(manifests::kustomize(directory, is_install)?)),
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
    let typed = types_and_names(&names, link.is_set()).map_err(Error::BadInput)?;
    let has_release = targets.iter().any(|target| target.helm_release.is_some());
    objects.extend(typed.into_iter().map(|(written, name)| Target {
        kind: written.into(),
        name: name.map(str::to_owned),
        selector: link.selector.clone().map(Box::new),
        all: (link.is_set() && link.selector.is_none()).then_some(true),
        all_namespaces: link.all_namespaces,
        min_ready: link.min_ready.clone(),
        contents: link.contents,
        at_revision: link.revision.as_deref().filter(|_| !has_release).map(|it| it.trim().into()),
        except: link.contents.and(install.except.clone()),
        ..here.clone()
    }));
    // Every other goal waits for the object to exist too.
    let goals: Vec<_> = link.goals.iter().filter(|goal| **goal != Goal::Create).collect();
    for object in objects {
        match (&goals[..], link.goals.first()) {
            (_, None) => targets.push(Target { state: link.state, ..object }),
            ([], Some(create)) => targets.push(create.applied_to(object)),
            (goals, _) => targets.extend(goals.iter().map(|goal| goal.applied_to(object.clone()))),
        }
    }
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
            Err(format!("write -f {alone}"))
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
        _ => {
            let meant = names::closest(written, resources.iter().flat_map(ServedKind::names));
            let meant = meant.map(|name| format!(" (did you mean {name}?)")).unwrap_or_default();
            Err(Error::BadInput(format!(
                "the cluster has no resource type {written:?}{meant}: for one that is not installed yet, write it in \
                 full, as in Certificate.v1.cert-manager.io"
            )))
        }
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
