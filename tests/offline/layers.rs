//! The modules of `src` depend on each other one way, and those that decide do no I/O and read no clock.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;

use crate::support::ROOT;

/// Each may use only those before it.
const PURE: [&str; 10] =
    ["text", "object", "api", "readiness", "graph", "projects", "health", "evaluate", "chain", "diagnose"];
const IMPURE: [&str; 8] = ["concurrency", "sandbox", "cluster", "observe", "evidence", "engine", "operator", "cli"];

/// The Rust files of a module, without their comments.
fn sources(module: &str) -> Vec<(PathBuf, String)> {
    fn files(path: &Path) -> Vec<PathBuf> {
        match fs::read_dir(path) {
            Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
            Err(_) => vec![path.with_extension("rs")].into_iter().filter(|file| file.exists()).collect(),
        }
    }
    let read = |path: PathBuf| {
        let source = fs::read_to_string(&path).unwrap();
        (path, source.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"))
    };
    let sources: Vec<_> = files(&Path::new(ROOT).join("src").join(module)).into_iter().map(read).collect();
    assert!(!sources.is_empty(), "there is no module {module}");
    sources
}

/// The first segment of every path after `crate::`, which may open a group.
fn modules_used(source: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    for path in source.split("crate::").skip(1) {
        let (mut depth, mut starts) = (0, vec![0]);
        for (at, character) in path.char_indices() {
            depth += i32::from(character == '{') - i32::from(character == '}');
            match (character, depth) {
                (_, ..=0) => break,
                ('{' | ',', 1) => starts.push(at + 1),
                _ => {}
            }
        }
        let words =
            starts.into_iter().filter_map(|at| path[at..].trim_start().split(|c: char| !c.is_alphanumeric()).next());
        modules.extend(words.filter(|word| !word.is_empty()));
    }
    modules
}

#[test]
fn imports_are_found_in_every_form() {
    let source = "use crate::{\n api::{Gate, limits},\n text,\n};\nfn f() { crate::cli::main(a, b) }";
    assert_eq!(modules_used(source), ["api", "text", "cli"]);
}

#[test]
fn a_module_uses_only_those_before_it() {
    let layers = [&PURE[..], &IMPURE].concat();
    let library = fs::read_to_string(Path::new(ROOT).join("src/lib.rs")).unwrap();
    for module in library.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';')) {
        let position = layers.iter().position(|layer| *layer == module).expect("a module has no layer");
        for (path, source) in sources(module) {
            for used in modules_used(&source) {
                assert!(layers[..=position].contains(&used), "{} uses {used}", path.display());
            }
        }
    }
}

#[test]
fn the_modules_that_decide_do_no_io_and_read_no_clock() {
    let impure = Regex::new(r"\b(async|tokio|fastrand|tracing|Instant|SystemTime)\b|::now\b|\b(fs|net|process|env)::");
    let impure = impure.unwrap();
    let is_test =
        |path: &Path| path.strip_prefix(ROOT).unwrap().iter().any(|part| part == "tests" || part == "tests.rs");
    for (path, source) in PURE.into_iter().flat_map(sources).filter(|(path, _)| !is_test(path)) {
        // It has the types of addresses, and no sockets.
        let source = source.replace("core::net::", "");
        let found = impure.find(source.split("#[cfg(test)]\nmod tests {").next().unwrap());
        assert!(found.is_none(), "{} uses {found:?}", path.display());
    }
}
