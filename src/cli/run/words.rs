//! The targets on the command line and the flags that describe them, sorted into links by where `--then` stands.

use std::{ops::Range, path::PathBuf};

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, error::ErrorKind};

use super::goal::{FieldSelector, Goal};
use crate::{
    api::{MinReady, Selector, State},
    cli::flags,
};

/// Declares the arguments. Each is a list with no default, because clap then keeps every occurrence and its position.
#[derive(Debug, Args)]
#[command(next_help_heading = "Targets, for the link that they are written in")]
struct RawWords {
    /// What to wait for, as kubectl names it: deploy/web, or a type and its names, or a type with -l or --all
    #[arg(value_name = "TARGET")]
    names: Vec<String>,
    /// Wait for a Helm release and all its objects. Helm's variables, such as HELM_NAMESPACE, say where it is
    #[arg(long, value_name = "NAME")]
    helm_release: Vec<String>,
    /// Wait for the objects in a file, a directory, or - for standard input
    #[arg(long, value_name = "FILE")]
    manifests: Vec<PathBuf>,
    /// A file, a directory, or - for standard input. If it has a gate, that is run. Otherwise it is like --manifests
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Read the directories within a directory too
    #[arg(short = 'R', long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    recursive: Option<bool>,
    /// Wait for the objects that `kubectl kustomize` gives for this directory
    #[arg(short = 'k', long, value_name = "DIR")]
    kustomize: Vec<PathBuf>,
    /// Wait until this URL answers a GET request with a status from 200 to 299
    #[arg(long)]
    url: Vec<String>,
    /// Wait until this address accepts a TCP connection
    #[arg(long, value_name = "HOST:PORT")]
    tcp: Vec<String>,
    /// Of named objects and sets: Ready, Exists, Absent, Serving or Succeeded [default: Ready; Serving for a named
    /// Service with a selector]
    #[arg(long, value_parser = state)]
    state: Vec<State>,
    /// As in kubectl wait: create, delete, condition=TYPE[=STATUS] or jsonpath={PATH}[=VALUE]. May be repeated
    #[arg(long = "for", value_name = "WHAT", value_parser = Goal::parse)]
    goals: Vec<Goal>,
    /// Wait for the set of objects with these fields, such as spec.nodeName=a
    #[arg(long, value_name = "SELECTOR", value_parser = FieldSelector::parse)]
    field_selector: Vec<FieldSelector>,
    /// Wait for the set of objects with these labels
    #[arg(short = 'l', long, value_parser = Selector::parse)]
    selector: Vec<Selector>,
    /// Wait for the set of all objects of the type
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    all: Vec<bool>,
    /// Look in every namespace
    #[arg(short = 'A', long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    all_namespaces: Vec<bool>,
    /// How many members of a set must be ready, such as 2 or 75% [default: all]
    #[arg(long, value_name = "COUNT", value_parser = min_ready)]
    min_ready: Vec<MinReady>,
    /// Wait also for all that the named Kustomization, HelmRelease or Application applied
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
    contents: Vec<bool>,
    /// What must be deployed: the number of a --helm-release's revision, or else the commit, tag or chart version of
    /// a Flux or Argo CD object
    #[arg(long)]
    revision: Vec<String>,
    /// Members of a whole install to leave out, such as Ingress or Job/optional-*. May be repeated
    #[arg(long, value_name = "KIND[/NAME]", value_delimiter = ',')]
    except: Vec<String>,
    /// Start the next link, which has its own budget
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
    then: Vec<bool>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Word {
    Name(String),
    HelmRelease(String),
    Manifests(PathBuf),
    File(PathBuf),
    Kustomization(PathBuf),
    Url(String),
    Tcp(String),
}

/// What is written between one `--then` and the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinkWords {
    pub targets: Vec<Word>,
    /// Set if `-n` is given more than once.
    pub namespace: Option<String>,
    pub state: Option<State>,
    pub goals: Vec<Goal>,
    pub field_selector: Option<FieldSelector>,
    pub selector: Option<Selector>,
    pub all: Option<bool>,
    pub all_namespaces: Option<bool>,
    pub min_ready: Option<MinReady>,
    pub contents: Option<bool>,
    pub revision: Option<String>,
    pub except: Vec<String>,
}

impl LinkWords {
    pub fn is_set(&self) -> bool {
        self.selector.is_some() || self.all.is_some() || self.field_selector.is_some()
    }
}

#[derive(Clone, Debug)]
pub struct Words {
    pub links: Vec<LinkWords>,
    pub is_recursive: Option<bool>,
}

impl Words {
    pub fn names_no_target(&self) -> bool {
        self.links.iter().all(|link| link.targets.is_empty())
    }

    pub fn has_no_flag_but_all_namespaces(&self) -> bool {
        matches!(&self.links[..], [link] if *link == LinkWords { all_namespaces: link.all_namespaces, ..LinkWords::default() })
    }

    /// The targets, if there is one link and no flag describes them.
    pub fn bare_targets(&self) -> Option<&[Word]> {
        let [link] = &self.links[..] else { return None };
        (*link == LinkWords { targets: link.targets.clone(), ..LinkWords::default() }).then_some(&link.targets)
    }

    /// If nothing is written but a gate in the cluster: `NAME`, `installgate/NAME` or `installgate NAME`.
    pub fn gate_name(&self) -> Option<String> {
        match self.bare_targets()? {
            [Word::Name(name)] => flags::gate_name(name).ok(),
            [Word::Name(kind), Word::Name(name)] => flags::gate_name(&format!("{kind}/{name}")).ok(),
            _ => None,
        }
    }
}

/// One link's part of the command line.
pub struct Section<'a> {
    matches: &'a ArgMatches,
    positions: Range<usize>,
}

impl<'a> Section<'a> {
    pub fn all(matches: &'a ArgMatches) -> Vec<Self> {
        let thens = matches.indices_of("then").into_iter().flatten();
        let bounds: Vec<_> = [0].into_iter().chain(thens).chain([usize::MAX]).collect();
        bounds.windows(2).map(|pair| Self { matches, positions: pair[0]..pair[1] }).collect()
    }

    /// Those of the argument's `values` that are written here, with their positions.
    fn placed<T: Clone>(&self, id: &str, values: &[T]) -> impl Iterator<Item = (usize, T)> {
        let placed = self.matches.indices_of(id).into_iter().flatten().zip(values.iter().cloned());
        placed.filter(|(position, _)| self.positions.contains(position))
    }

    pub fn at_most_one<T: Clone>(&self, id: &str, values: &[T]) -> Result<Option<T>, clap::Error> {
        let mut values = self.placed(id, values).map(|(_, value)| value);
        let flag = if id == "namespaces" { "-n".to_owned() } else { format!("--{}", id.replace('_', "-")) };
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(clap::Error::raw(
                ErrorKind::ArgumentConflict,
                format!("{flag} is given twice in one link: start another link with --then\n"),
            )),
        }
    }

    fn read(&self, raw: &RawWords) -> Result<LinkWords, clap::Error> {
        let mut targets = Vec::new();
        targets.extend(self.placed("names", &raw.names).map(|(at, name)| (at, Word::Name(name))));
        targets.extend(self.placed("helm_release", &raw.helm_release).map(|(at, name)| (at, Word::HelmRelease(name))));
        targets.extend(self.placed("manifests", &raw.manifests).map(|(at, path)| (at, Word::Manifests(path))));
        targets.extend(self.placed("files", &raw.files).map(|(at, path)| (at, Word::File(path))));
        targets.extend(self.placed("kustomize", &raw.kustomize).map(|(at, path)| (at, Word::Kustomization(path))));
        targets.extend(self.placed("url", &raw.url).map(|(at, url)| (at, Word::Url(url))));
        targets.extend(self.placed("tcp", &raw.tcp).map(|(at, address)| (at, Word::Tcp(address))));
        targets.sort_by_key(|(position, _)| *position);
        let namespaces: Vec<String> = self.matches.get_many("namespaces").into_iter().flatten().cloned().collect();
        Ok(LinkWords {
            targets: targets.into_iter().map(|(_, word)| word).collect(),
            namespace: if namespaces.len() > 1 { self.at_most_one("namespaces", &namespaces)? } else { None },
            state: self.at_most_one("state", &raw.state)?,
            goals: self.placed("goals", &raw.goals).map(|(_, goal)| goal).collect(),
            field_selector: self.at_most_one("field_selector", &raw.field_selector)?,
            selector: self.at_most_one("selector", &raw.selector)?,
            all: self.at_most_one("all", &raw.all)?.filter(|all| *all),
            all_namespaces: self.at_most_one("all_namespaces", &raw.all_namespaces)?.filter(|all| *all),
            min_ready: self.at_most_one("min_ready", &raw.min_ready)?,
            contents: self.at_most_one("contents", &raw.contents)?,
            revision: self.at_most_one("revision", &raw.revision)?,
            except: self.placed("except", &raw.except).map(|(_, pattern)| pattern).collect(),
        })
    }
}

impl FromArgMatches for Words {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let raw = RawWords::from_arg_matches(matches)?;
        let links = Section::all(matches).iter().map(|section| section.read(&raw)).collect::<Result<_, _>>()?;
        Ok(Self { links, is_recursive: raw.recursive })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for Words {
    fn augment_args(command: Command) -> Command {
        RawWords::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        RawWords::augment_args_for_update(command)
    }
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
