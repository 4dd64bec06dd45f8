//! The objects that `--manifests`, `-f` and `-k` name. Their identity is kept, and what pins them.

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::{
    api::ObjectRef,
    cli::{
        Error,
        input::{self, Document, Files},
        output,
    },
    evaluate::install::pin_of,
    health::Fields,
    text,
};

pub fn read(path: &Path, is_recursive: bool, skips_hooks: bool) -> Result<Vec<ObjectRef>, Error> {
    let files = Files::new(vec![path.to_owned()], is_recursive);
    objects_in(&files.describe(), files.documents(input::OBJECTS_BYTES), skips_hooks)
}

pub fn kustomize(directory: &Path, skips_hooks: bool) -> Result<Vec<ObjectRef>, Error> {
    let name = format!("`kubectl kustomize {}`", directory.display());
    let built = Command::new("kubectl").args(["kustomize", "--"]).arg(directory).stderr(Stdio::inherit()).output();
    match built {
        Ok(built) if built.status.success() => {
            objects_in(&name, input::documents_in(name.clone(), built.stdout)?.into_iter().map(Ok), skips_hooks)
        }
        Ok(built) => Err(Error::BadInput(format!("{name} failed ({})", built.status))),
        Err(error) => Err(Error::BadInput(format!("-k needs kubectl, which cannot be run: {error}"))),
    }
}

/// Errors call the documents `name`.
pub fn objects_in(
    name: &str,
    documents: impl Iterator<Item = Result<Document, Error>>,
    skips_hooks: bool,
) -> Result<Vec<ObjectRef>, Error> {
    let mut objects = Vec::new();
    for document in documents {
        let document = document?;
        let metadata = &document.value["metadata"];
        // `helm template` prints hooks too, and those may never be created.
        if !skips_hooks || metadata["annotations"]["helm.sh/hook"].is_null() || metadata["uid"].is_string() {
            objects.push(object_of(&document)?);
        } else {
            output::eprint(&format!(
                "warning: {}: skipped, as it is a Helm hook\n",
                text::line(&document.position(), 1024)
            ));
        }
    }
    if objects.is_empty() {
        return Err(Error::BadInput(format!("there is no object in {name}: did the command before it fail?")));
    }
    Ok(objects)
}

fn object_of(document: &Document) -> Result<ObjectRef, Error> {
    let (value, position) = (&document.value, document.position());
    let fields = ["apiVersion", "kind", "metadata.name", "metadata.namespace"];
    if let Some(field) = fields.iter().find(|field| !value.at(field).is_null() && !value.at(field).is_string()) {
        return Err(Error::BadInput(format!("{position}: {field} must be text: put it in quotes")));
    }
    let [api_version, kind, name, namespace] = fields.map(|field| value.text(field));
    if let Some(field) = fields[..3].iter().find(|field| value.text(field).is_empty()) {
        let advice =
            if value.at("metadata.generateName").is_string() { ": pipe in `kubectl create -o json`" } else { "" };
        return Err(Error::BadInput(format!("{position}: it has no {field}{advice}")));
    }
    let object = ObjectRef { pin: pin_of(value).map(Box::new), ..ObjectRef::new(api_version, kind, namespace, name) };
    match object.mistake() {
        Some((field, advice)) => Err(Error::BadInput(format!("{position}: {field}: {advice}"))),
        None => Ok(object),
    }
}
