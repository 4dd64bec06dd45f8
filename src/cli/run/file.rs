//! The gate that `-f` names.

use super::{Draft, Source};
use crate::{
    cli::{
        Connection, Error,
        input::{self, Document, Files},
        manifest::{self, Manifest},
        output,
    },
    sandbox::Sandbox,
};

/// `None` if it has problems, which have then been printed. A status in the file is of some other run.
pub async fn draft(source: &Source<'_>, connection: &Connection, sandbox: &Sandbox) -> Result<Option<Draft>, Error> {
    let manifest = Manifest::check(the_gate(source)?, connection.namespace_or("default"), sandbox).await;
    output::eprint(&manifest.report());
    let Manifest { name, namespace, object, spec: Some(spec), .. } = manifest else { return Ok(None) };
    if let Some((own, given)) =
        namespace.as_ref().zip(connection.namespace.as_ref()).filter(|(own, given)| own != given)
    {
        return Err(Error::BadInput(format!("the gate is in namespace {own}, and -n says {given}")));
    }
    Ok(Some(Draft { name, namespace, spec, object: Some(object) }))
}

fn the_gate(source: &Source<'_>) -> Result<Document, Error> {
    let files = Files::from(source.files.to_vec());
    let documents = files.documents(input::GATES_BYTES);
    let gates = documents.filter(|document| document.as_ref().map_or(true, |found| manifest::is_gate(&found.value)));
    let mut gates = gates.collect::<Result<Vec<_>, _>>()?;
    let names = gates.iter().map(|gate| manifest::name_of(&gate.value)).collect::<Vec<_>>().join(", ");
    let (count, files) = (gates.len(), files.describe());
    gates.retain(|gate| source.name.is_none_or(|name| manifest::name_of(&gate.value) == name));
    match gates.pop() {
        Some(gate) if gates.is_empty() => Ok(gate),
        None if count == 0 => Err(Error::BadInput(format!(
            "there is no InstallGate in {files}: to wait for the objects in it, write --manifests in place of -f"
        ))),
        _ => Err(Error::BadInput(format!("choose one gate with --name: {files} has {names}"))),
    }
}
