//! The links in the Markdown files resolve, their gates pass `lint`, and their command lines parse.
//!
//! `tests/cluster/packaging/manifests.rs` also gives the gates to a real API server.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use regex::Regex;

use crate::{installgate, support::*};

struct Page {
    path: PathBuf,
    /// All that is outside fenced blocks.
    prose: String,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let mut page = Self { path: path.to_owned(), prose: String::new(), blocks: Vec::new() };
        let mut open: Option<(String, String)> = None;
        for line in fs::read_to_string(path).unwrap().split_inclusive('\n') {
            match (line.trim().strip_prefix("```"), &mut open) {
                (Some(language), None) => open = Some((language.to_owned(), String::new())),
                (Some(_), Some(_)) => page.blocks.extend(open.take()),
                (None, Some((_, text))) => text.push_str(line),
                (None, None) => page.prose.push_str(line),
            }
        }
        assert!(open.is_none(), "{} has a block with no end", path.display());
        page
    }

    /// The anchors that GitHub gives its headings.
    fn anchors(&self) -> Vec<String> {
        let headings =
            self.prose.lines().filter_map(|line| line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' '));
        let is_kept = |letter: &char| letter.is_alphanumeric() || "-_".contains(*letter);
        headings.map(|heading| heading.to_lowercase().replace(' ', "-").chars().filter(is_kept).collect()).collect()
    }
}

/// The Markdown files at the top of the repository, and all under `docs` and `deploy`.
fn pages() -> Vec<Page> {
    let root = Path::new(ROOT);
    let (mut folders, mut pages) = (vec![root.to_owned(), root.join("docs"), root.join("deploy")], Vec::new());
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(Page::read(&path));
            } else if path.is_dir() && folder != root {
                folders.push(path);
            }
        }
    }
    pages
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let link = Regex::new(r"\]\(([^)#\s]*)(?:#([^)\s]*))?\)").unwrap();
    let (mut links, mut broken) = (0, Vec::new());
    for page in pages() {
        for found in link.captures_iter(&page.prose).filter(|found| !found[1].contains("://")) {
            let target = if found[1].is_empty() { page.path.clone() } else { page.path.with_file_name(&found[1]) };
            let has_anchor = |anchor: &str| Page::read(&target).anchors().iter().any(|it| it == anchor);
            if !target.exists() || found.get(2).is_some_and(|anchor| !has_anchor(anchor.as_str())) {
                broken.push(format!("{}: {}", page.path.display(), &found[0]));
            }
            links += 1;
        }
    }
    assert!(links >= 100, "the links were not found");
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn the_index_lists_every_page() {
    let docs = Path::new(ROOT).join("docs");
    let index = Page::read(&docs.join("README.md"));
    for page in pages().iter().filter(|page| page.path.starts_with(&docs) && page.path != index.path) {
        assert_contains(&index.prose, &[&format!("]({})", page.path.strip_prefix(&docs).unwrap().display())]);
    }
}

/// A block that is a gate, or else a list of targets, as a whole gate. Helm templates are checked with their charts.
fn as_gate(block: &str) -> Option<String> {
    if block.contains("{{") {
        None
    } else if block.lines().any(|line| line == "kind: InstallGate") {
        Some(block.to_owned())
    } else if ["waitFor:", "- apiVersion:", "- {apiVersion:"].iter().any(|start| block.starts_with(start)) {
        let example = yaml(block);
        let links = json!([{"name": "example", "waitFor": example.get("waitFor").unwrap_or(&example)}]);
        let gate = json!({
            "apiVersion": "installgate.io/v1alpha1", "kind": "InstallGate",
            "metadata": {"name": "example"}, "spec": {"links": links},
        });
        Some(gate.to_string())
    } else {
        None
    }
}

#[test]
fn every_gate_and_list_of_targets_passes_lint() {
    let blocks = pages().into_iter().flat_map(|page| page.blocks).filter(|(language, _)| language == "yaml");
    let gates: Vec<_> = blocks.filter_map(|(_, block)| as_gate(&block)).collect();
    assert!(gates.len() >= 10, "the gates were not found");
    for gate in gates {
        println!("checking {gate}");
        installgate(&["lint", "-f", "-"]).run_with_input(gate).succeeds();
    }
}

/// The arguments of each `installgate` command in a line of shell.
fn commands(line: &str) -> Vec<Vec<String>> {
    let command = Regex::new(r#"(?:^|[|(]|&&)\s*(?:\S*/)?installgate ((?:'[^']*'|"[^"]*"|[^|)&#>'"])*)"#).unwrap();
    let word = Regex::new(r#"(?:'[^']*'|"[^"]*"|[^\s'"])+"#).unwrap();
    let words = |text| word.find_iter(text).map(|it| it.as_str().trim_matches(['\'', '"']).to_owned()).collect();
    command.captures_iter(line).map(|found| words(found.get(1).unwrap().as_str())).collect()
}

/// Runs a command where it finds no cluster, file or program, and gives the parser's complaint if there is one.
fn refusal(arguments: &[String]) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    let mut command = installgate(&[]);
    command.current_dir(&folder).env("PATH", folder.path()).env("KUBECONFIG", folder.path().join("none"));
    command.args(arguments);
    // A probe needs no cluster, and would be tried.
    if arguments.iter().any(|it| it.starts_with("--url") || it.starts_with("--tcp")) {
        assert!(
            arguments[0] == "run" && !arguments.contains(&"--".into()),
            "{arguments:?} cannot be kept from probing"
        );
        command.arg("--print-gate");
    }
    Some(command.run().stderr).filter(|stderr| stderr.contains("try '--help'"))
}

#[test]
fn every_command_line_parses() {
    let mut lines = Vec::new();
    for (language, block) in pages().into_iter().flat_map(|page| page.blocks) {
        let prompt = match language.as_str() {
            "sh" => "",
            "console" => "$ ",
            _ => continue,
        };
        lines
            .extend(block.replace("\\\n", " ").lines().filter_map(|line| line.strip_prefix(prompt)).flat_map(commands));
    }
    assert!(lines.len() >= 30, "the commands were not found");
    // All at once, since `run` gives a missing kubeconfig some seconds to appear.
    thread::scope(|scope| {
        for arguments in &lines {
            scope.spawn(move || assert_eq!(refusal(arguments), None, "{arguments:?}"));
        }
    });

    for wrong in ["installgate run --no-such-flag", "a | installgate run a/b --budget soon", "x=$(installgate lint)"] {
        assert!(refusal(&commands(wrong)[0]).is_some(), "{wrong} was accepted");
    }
}
