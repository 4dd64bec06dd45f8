//! The targets on the command line, sorted into links by where `--then` stands.

use std::path::PathBuf;

use clap::{ArgAction, ArgMatches, Args, Command, FromArgMatches};

#[derive(Debug, Args)]
#[command(next_help_heading = "Without a file")]
struct RawWords {
    /// What to wait for, as kubectl names it: deploy/web, or a type and its names, or a type with -l or --all
    #[arg(value_name = "TARGET")]
    names: Vec<String>,
    /// Wait for a Helm release and all its objects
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

/// The words of each link.
#[derive(Debug)]
pub struct Words(pub Vec<Vec<Word>>);

impl FromArgMatches for Words {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let raw = RawWords::from_arg_matches(matches)?;
        let positions = |id| matches.indices_of(id).into_iter().flatten();
        let mut words: Vec<_> = positions("then").zip(raw.then).map(|(position, _)| (position, None)).collect();
        words.extend(positions("names").zip(raw.names.into_iter().map(Word::Name).map(Some)));
        words.extend(positions("helm_release").zip(raw.helm_release.into_iter().map(Word::HelmRelease).map(Some)));
        words.extend(positions("manifests").zip(raw.manifests.into_iter().map(Word::Manifests).map(Some)));
        words.extend(positions("url").zip(raw.url.into_iter().map(Word::Url).map(Some)));
        words.extend(positions("tcp").zip(raw.tcp.into_iter().map(Word::Tcp).map(Some)));
        words.sort_by_key(|(position, _)| *position);
        let links = words.split(|(_, word)| word.is_none());
        Ok(Self(links.map(|link| link.iter().filter_map(|(_, word)| word.clone()).collect()).collect()))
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
