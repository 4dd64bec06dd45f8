//! What is shipped beside the program: manifests, the chart and examples.

mod argocd;
mod chart;
mod editor_schema;
mod examples;
mod helm_recipe;
mod installed_chart;
mod listening;
mod manifests;
mod prometheus;

use std::{fs, path::Path};

use crate::support::ROOT;

#[track_caller]
fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}
