//! `installgate status`: a gate's timeline, or a list of gates.

use console::Term;
use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{
    Connection, DefaultNamespace, Error, Exit,
    exit::unless_signalled,
    flags,
    output::{self, Format},
    remote::{NO_CRD, RemoteGate},
    render,
};
use crate::{
    api::{Gate, InstallGate},
    cluster::{ApiError, collection},
};

const PAGE: u32 = 200;

const EXAMPLES: &str = "\
Exits 0 whenever it can show the gate. For the verdict as an exit code, use `wait --timeout 0`.

Examples:
  installgate status -A
  installgate status storage -n storage
  installgate status storage -o json | jq .status.cause";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The gate's name. Without one, the gates are listed
    #[arg(value_parser = flags::gate_name)]
    name: Option<String>,
    /// List the gates of every namespace
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// With json, the gate is printed as it is stored
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    super::block_on(unless_signalled(async {
        let Some(name) = &args.name else { return list(args, connection).await };
        let remote = RemoteGate::open(connection, name, None).await?;
        match args.output {
            Format::Json => output::print_json(&remote.get().await?)?,
            Format::Text => {
                let gate = remote.get().await?;
                output::print(&render::status(&gate, Timestamp::now(), output::style_of(&Term::stdout())))?;
            }
        }
        Ok(Exit::Success)
    }))
}

async fn list(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    #[derive(Deserialize)]
    struct Page {
        metadata: kube::core::ListMeta,
        items: Vec<Box<RawValue>>,
    }
    let api = connection.open(connection.config(DefaultNamespace::OfPod)?, None).await?;
    let namespace = (!args.all_namespaces).then(|| api.default_namespace());
    let (mut items, mut parameters) = (Vec::new(), Some(ListParams::default().limit(PAGE)));
    while let Some(asked) = parameters {
        let page: Page =
            api.call(collection::<InstallGate>(namespace).list(&asked)).await.map_err(|error| match error {
                ApiError::Refused { code: 404, .. } => Error::BadInput(NO_CRD.into()),
                other => Error::Unreachable(other.to_string()),
            })?;
        items.extend(page.items);
        parameters =
            page.metadata.continue_.filter(|token| !token.is_empty()).map(|token| asked.continue_token(&token));
    }
    if args.output == Format::Json {
        output::print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?;
    } else if items.is_empty() {
        output::eprint(&format!(
            "There is no gate in {}.\n",
            namespace.map_or("any namespace".into(), |it| format!("namespace {it}"))
        ));
    } else {
        let gates: Vec<Gate> = items.iter().filter_map(|item| serde_json::from_str(item.get()).ok()).collect();
        output::print(&render::list(&gates, args.all_namespaces, Timestamp::now(), output::style_of(&Term::stdout())))?;
    }
    Ok(Exit::Success)
}
