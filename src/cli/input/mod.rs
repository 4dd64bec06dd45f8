//! Reads the files that `-f` names into Kubernetes objects, as kubectl would send them.
//!
//! `encoding` turns bytes into text, and `stream` splits that into documents. A YAML document becomes JSON text through
//! `yaml` and `transcode`, so that `list` and the final decoding deal with one format. `outline` parses a document
//! again when a message needs the line of a field.

mod encoding;
mod list;
mod outline;
mod stream;
#[cfg(test)]
mod tests;
mod transcode;
mod yaml;

use std::{
    fs::{self, File},
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
};

pub use outline::Outline;
pub use stream::Document;
use stream::DocumentStream;
pub use yaml::is_odd_space;

use super::Error;

/// The deepest nesting that is read, which is also the limit of serde_json.
const MAX_DEPTH: usize = 127;
const MIB: u64 = 1024 * 1024;
/// The largest file of gates that is read. It leaves room for a whole rendered chart.
pub const GATES_BYTES: u64 = 32 * MIB;
/// The largest file of objects that `health` reads. Its text is kept in memory, and decoded an object at a time.
pub const OBJECTS_BYTES: u64 = 128 * MIB;

#[derive(Debug, clap::Args)]
pub struct Files {
    /// A YAML or JSON file, a directory of them, or - for standard input. May be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true)]
    paths: Vec<PathBuf>,
    /// Read the directories within a directory too
    #[arg(short = 'R', long)]
    recursive: bool,
}

impl Files {
    pub fn new(paths: Vec<PathBuf>, recursive: bool) -> Self {
        Self { paths, recursive }
    }

    /// Every object, in order, parsed one document at a time. Lists are flattened and empty documents skipped.
    /// An error ends its file. `max_bytes` bounds each file.
    pub fn documents(&self, max_bytes: u64) -> impl Iterator<Item = Result<Document, Error>> {
        let paths = self.paths.iter().flat_map(|path| each(expand(path, self.recursive)));
        paths.flat_map(move |path| each(path.and_then(|path| open(&path, max_bytes)))).map(Result::flatten)
    }

    /// The files' names joined by commas, for a message about all of them.
    pub fn describe(&self) -> String {
        self.paths.iter().map(|path| name_of(path)).collect::<Vec<_>>().join(", ")
    }
}

/// The objects in a program's output. Errors call it `name`.
pub fn documents_in(name: String, bytes: Vec<u8>) -> Result<Vec<Document>, Error> {
    DocumentStream::new(name, bytes)?.collect()
}

/// The first object in a file's `bytes`, or an empty object if it has none. Errors call the file `name`.
pub fn first_object(name: String, bytes: &[u8]) -> Result<serde_json::Value, Error> {
    let first = DocumentStream::new(name, bytes.to_vec())?.next().transpose()?;
    Ok(first.map_or_else(|| serde_json::json!({}), |document| document.value))
}

/// Iterates over the items, or yields the error once.
fn each<I: IntoIterator>(items: Result<I, Error>) -> impl Iterator<Item = Result<I::Item, Error>> {
    let (items, error) = items.map_or_else(|error| (None, Some(error)), |items| (Some(items), None));
    items.into_iter().flatten().map(Ok).chain(error.map(Err))
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) { "<stdin>".into() } else { path.display().to_string() }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::BadInput(format!("cannot read {}: {error}", name_of(path)))
}

/// The YAML and JSON files in a directory, sorted. Any other path is returned as it is.
fn expand(path: &Path, is_recursive: bool) -> Result<Vec<PathBuf>, Error> {
    if is_stdin(path) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| unreadable(path, &error))?;
    let is_manifest = |path: &Path| path.extension().is_some_and(|e| e == "yaml" || e == "yml" || e == "json");
    paths.retain(|path| if path.is_dir() { is_recursive && !path.is_symlink() } else { is_manifest(path) });
    paths.sort();
    Ok(paths.iter().map(|path| expand(path, is_recursive)).collect::<Result<Vec<_>, _>>()?.concat())
}

fn open(path: &Path, max_bytes: u64) -> Result<DocumentStream, Error> {
    let name = name_of(path);
    let bytes = read(path, max_bytes).map_err(|error| unreadable(path, &error))?;
    DocumentStream::new(name, bytes)
}

fn read(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it is larger than the limit of {} MiB", max_bytes / MIB));
    let reader: Box<dyn Read> = if is_stdin(path) {
        if io::stdin().is_terminal() {
            super::output::eprint("Reading standard input; Ctrl-D ends it.\n");
        }
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        if file.metadata()?.len() > max_bytes {
            return Err(too_large());
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    if reader.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(too_large());
    }
    Ok(bytes)
}
