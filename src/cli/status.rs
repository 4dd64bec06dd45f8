//! `installgate status`: a gate's timeline, or a list of gates.

use console::Term;
use jiff::Timestamp;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    Connection, DefaultNamespace, Error, Exit,
    exit::unless_signalled,
    flags,
    output::{self, Format},
    remote::{NO_CRD, RemoteGate},
    render::{self, Columns, Detail},
};
use crate::{
    api::Gate,
    cluster::{ApiError, gate_collection},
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
    /// With json or yaml, the gate is printed as it is stored. With wide, the list has each cause, run and trigger
    #[arg(short, long, value_name = "FORMAT", value_enum, default_value_t)]
    output: Output,
    /// Show all the evidence, also that of a gate that has passed since
    #[arg(short, long)]
    verbose: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Output {
    #[default]
    Text,
    Wide,
    Json,
    Yaml,
}

impl Output {
    fn format(self) -> Format {
        match self {
            Self::Text | Self::Wide => Format::Text,
            Self::Json => Format::Json,
            Self::Yaml => Format::Yaml,
        }
    }
}

pub fn run(args: &Args, connection: &Connection) -> Result<Exit, Error> {
    super::block_on(unless_signalled(async {
        let Some(name) = &args.name else { return list(args, connection).await };
        let remote = RemoteGate::open(connection, name, None).await?;
        match args.output.format() {
            Format::Text => {
                let (gate, style) = (remote.get().await?, output::style_of(&Term::stdout()));
                output::print(&render::status(&gate, Timestamp::now(), Detail::of(args.verbose), style))?;
            }
            format => output::print_data(format, &remote.get::<Value>().await?)?,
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
        let page: Page = api.call(gate_collection(namespace).list(&asked)).await.map_err(|error| match error {
            ApiError::Refused { code: 404, .. } => Error::BadInput(NO_CRD.into()),
            other => Error::Unreachable(other.to_string()),
        })?;
        items.extend(page.items);
        parameters =
            page.metadata.continue_.filter(|token| !token.is_empty()).map(|token| asked.continue_token(&token));
    }
    if args.output.format() != Format::Text {
        output::print_data(args.output.format(), &json!({"apiVersion": "v1", "kind": "List", "items": items}))?;
    } else if items.is_empty() {
        output::eprint(&format!(
            "There is no gate in {}.\n",
            namespace.map_or("any namespace".into(), |it| format!("namespace {it}"))
        ));
    } else {
        let gates: Vec<Gate> = items.iter().filter_map(|item| serde_json::from_str(item.get()).ok()).collect();
        let columns = Columns { has_namespace: args.all_namespaces, is_wide: args.output == Output::Wide };
        output::print(&render::list(&gates, columns, Timestamp::now(), output::style_of(&Term::stdout())))?;
    }
    Ok(Exit::Success)
}
