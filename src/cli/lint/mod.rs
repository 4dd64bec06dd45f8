//! `installgate lint`: all that can be known of a gate before it runs.
//!
//! `manifest` checks each gate offline, and with `--cluster` the module `cluster` adds what a real cluster lacks for
//! it. This file compares the worst case with `--timeout`, and prints the result.

pub mod cluster;

use std::time::Duration;

use console::Term;
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{
    Connection, Error, Exit, flags,
    input::{self, Files},
    manifest::{self, Manifest},
    output::{self, Format},
    render,
};
use crate::{
    api::{self, Spec, format_duration},
    sandbox::Sandbox,
    text,
};

const EXAMPLES: &str = "\
Other kinds in the input are skipped. Exits 2 if a gate is invalid or there is none, and 1 if --timeout is too short or \
--cluster finds something missing.

Examples:
  installgate lint -f gate.yaml
  installgate lint -f gate.yaml --cluster
  helm template web ./chart | installgate lint -f - --timeout 30m";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The timeout of Helm, Flux or whatever else will wait for the gate. It must exceed the worst case
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    cluster: cluster::Args,
    /// With json or yaml, one object reports on all gates
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    let sandbox = Sandbox::default();
    let (mut manifests, mut errors) = (Vec::new(), Vec::new());
    super::block_on(async {
        for document in args.files.documents(input::GATES_BYTES) {
            match document {
                Ok(document) if manifest::is_gate(&document.value) => {
                    let mut manifest = Manifest::check(document, connection.namespace_or("default"), &sandbox).await;
                    let only_for_run = manifest.spec.as_ref().filter(|_| !args.cluster.cluster).map(api::only_for_run);
                    manifest.add_cluster_findings(Vec::new(), only_for_run.unwrap_or_default());
                    manifests.push(manifest);
                }
                Ok(_) => {}
                Err(error) => errors.push(error.to_string()),
            }
        }
        cluster::check(&args.cluster, connection, &mut manifests).await
    })?;
    if manifests.is_empty() && errors.is_empty() {
        errors.push(format!("there is no InstallGate in {}", args.files.describe()));
    }
    let is_valid = errors.is_empty() && manifests.iter().all(|manifest| manifest.spec.is_some());
    let timeouts: Vec<_> = manifests.iter().filter_map(|manifest| short_timeout(manifest, args.timeout?)).collect();
    errors.extend(timeouts);

    match args.output {
        Format::Text => print_text(&manifests, &errors)?,
        format => {
            let gates: Vec<_> = manifests.iter().map(to_json).collect();
            output::print_data(format, &json!({"valid": is_valid, "gates": gates, "errors": errors}))?;
        }
    }
    Ok(match (is_valid, errors.is_empty() && manifests.iter().all(|it| it.of_cluster.is_empty())) {
        (true, true) => Exit::Success,
        (true, false) => Exit::Failure,
        (false, _) => Exit::BadInput,
    })
}

fn short_timeout(manifest: &Manifest, timeout: Duration) -> Option<String> {
    let (worst, timeout) = (manifest.spec.as_ref()?.total_budget(), SignedDuration::try_from(timeout).ok()?);
    (timeout <= worst).then(|| {
        let (name, worst, timeout) = (&manifest.name, format_duration(worst), format_duration(timeout));
        format!(
            "a timeout of {timeout} does not exceed gate {name}'s worst case of {worst}, so it can cut off a link \
             that is within its budget: raise the timeout above {worst}, or lower the budgets"
        )
    })
}

fn print_text(manifests: &[Manifest], errors: &[String]) -> Result<(), Error> {
    let style = output::style_of(&Term::stdout());
    for (index, manifest) in manifests.iter().enumerate() {
        if let Some(spec) = &manifest.spec {
            let gap = if index == 0 { "" } else { "\n" };
            output::print(&format!("{gap}{}", render::chain(&manifest.name, spec, style)))?;
        }
        output::eprint(&manifest.report());
    }
    for error in errors {
        output::eprint(&format!("error: {}\n", text::line(error, 4096)));
    }
    Ok(())
}

fn to_json(manifest: &Manifest) -> Value {
    let Manifest { file, line, name, namespace, spec, problems, warnings, of_cluster, .. } = manifest;
    json!({
        "file": file, "line": line, "name": name, "namespace": namespace, "valid": spec.is_some(),
        "problems": problems, "warnings": warnings, "clusterProblems": of_cluster,
        "totalBudget": spec.as_ref().map(|spec| format_duration(spec.total_budget())),
        "links": spec.as_ref().map(links).unwrap_or_default(),
    })
}

fn links(spec: &Spec) -> Vec<Value> {
    let links = spec.links.iter().map(|link| {
        let targets: Vec<_> = link.wait_for.iter().map(ToString::to_string).collect();
        json!({"name": link.name, "budget": format_duration(spec.budget_of(link)), "targets": targets})
    });
    links.collect()
}
