//! The targets on the command line and the flags that describe them, sorted into links by where `--then` stands.

use std::{ops::Range, path::PathBuf};

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches, error::ErrorKind};

use crate::api::{MinReady, Selector, State};

/// Declares the arguments. Each is a list with no default, because clap then keeps every occurrence and its position.
#[derive(Debug, Args)]
#[command(next_help_heading = "Without a file, for the link that they are written in")]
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
    /// Wait until this URL answers a GET request with a status from 200 to 299
    #[arg(long)]
    url: Vec<String>,
    /// Wait until this address accepts a TCP connection
    #[arg(long, value_name = "HOST:PORT")]
    tcp: Vec<String>,
    /// Of named objects and sets: Ready, Exists, Absent, Serving or Succeeded [default: Ready]
    #[arg(long, value_parser = state)]
    state: Vec<State>,
    /// Wait for the set of objects with these labels
    #[arg(short = 'l', long, value_parser = Selector::parse)]
    selector: Vec<Selector>,
    /// Wait for the set of all objects of the type
    #[arg(long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
    all: Vec<bool>,
    /// Look in every namespace
    #[arg(short = 'A', long, action = ArgAction::Append, num_args = 0, default_missing_value = "true")]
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
    Url(String),
    Tcp(String),
}

/// What is written between one `--then` and the next.
#[derive(Debug, Default, PartialEq)]
pub struct LinkWords {
    pub targets: Vec<Word>,
    pub state: Option<State>,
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
        self.selector.is_some() || self.all.is_some()
    }
}

#[derive(Debug)]
pub struct Words(pub Vec<LinkWords>);

impl Words {
    pub fn names_no_target(&self) -> bool {
        self.0.iter().all(|link| link.targets.is_empty())
    }

    pub fn has_no_flag_but_all_namespaces(&self) -> bool {
        matches!(&self.0[..], [link] if *link == LinkWords { all_namespaces: link.all_namespaces, ..LinkWords::default() })
    }

    /// The name, if nothing else is written.
    pub fn only_name(&self) -> Option<&str> {
        let [link] = &self.0[..] else { return None };
        let [Word::Name(name)] = &link.targets[..] else { return None };
        (*link == LinkWords { targets: link.targets.clone(), ..LinkWords::default() }).then_some(name)
    }
}

/// One link's part of the command line.
struct Section<'a> {
    matches: &'a ArgMatches,
    positions: Range<usize>,
}

impl Section<'_> {
    /// Those of the argument's `values` that are written here, with their positions.
    fn placed<T: Clone>(&self, id: &str, values: &[T]) -> impl Iterator<Item = (usize, T)> {
        let placed = self.matches.indices_of(id).into_iter().flatten().zip(values.iter().cloned());
        placed.filter(|(position, _)| self.positions.contains(position))
    }

    fn at_most_one<T: Clone>(&self, id: &str, values: &[T]) -> Result<Option<T>, clap::Error> {
        let mut values = self.placed(id, values).map(|(_, value)| value);
        match (values.next(), values.next()) {
            (value, None) => Ok(value),
            _ => Err(clap::Error::raw(
                ErrorKind::ArgumentConflict,
                format!("--{} is given twice in one link: start another link with --then\n", id.replace('_', "-")),
            )),
        }
    }

    fn read(&self, raw: &RawWords) -> Result<LinkWords, clap::Error> {
        let mut targets = Vec::new();
        targets.extend(self.placed("names", &raw.names).map(|(at, name)| (at, Word::Name(name))));
        targets.extend(self.placed("helm_release", &raw.helm_release).map(|(at, name)| (at, Word::HelmRelease(name))));
        targets.extend(self.placed("manifests", &raw.manifests).map(|(at, path)| (at, Word::Manifests(path))));
        targets.extend(self.placed("url", &raw.url).map(|(at, url)| (at, Word::Url(url))));
        targets.extend(self.placed("tcp", &raw.tcp).map(|(at, address)| (at, Word::Tcp(address))));
        targets.sort_by_key(|(position, _)| *position);
        Ok(LinkWords {
            targets: targets.into_iter().map(|(_, word)| word).collect(),
            state: self.at_most_one("state", &raw.state)?,
            selector: self.at_most_one("selector", &raw.selector)?,
            all: self.at_most_one("all", &raw.all)?,
            all_namespaces: self.at_most_one("all_namespaces", &raw.all_namespaces)?,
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
        let thens = matches.indices_of("then").into_iter().flatten();
        let bounds: Vec<_> = [0].into_iter().chain(thens).chain([usize::MAX]).collect();
        let links = bounds.windows(2).map(|pair| Section { matches, positions: pair[0]..pair[1] }.read(&raw));
        links.collect::<Result<_, _>>().map(Self)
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
