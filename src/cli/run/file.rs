//! What `-f` names: a gate to run, or else objects to wait for.

use std::path::{Path, PathBuf};

use super::{
    Draft, manifests,
    words::{Word, Words},
};
use crate::{
    api::ObjectRef,
    cli::{
        Connection, Error,
        input::{self, Document, Files},
        manifest::{self, Manifest},
        output,
    },
    sandbox::Sandbox,
};

/// The documents of each path, which is read once since it may be a pipe.
pub struct Inputs(Vec<(PathBuf, Vec<Document>)>);

impl Inputs {
    pub fn read(words: &Words) -> Result<Self, Error> {
        let paths = words.links.iter().flat_map(|link| &link.targets).filter_map(|word| match word {
            Word::File(path) => Some(path),
            _ => None,
        });
        let read = |path: &PathBuf| {
            if path.to_string_lossy().contains("://") {
                return Err(Error::BadInput(
                    "-f takes no URL: pipe the file in, as in curl URL | installgate wait -f -".into(),
                ));
            }
            let files = Files::new(vec![path.clone()], words.is_recursive == Some(true));
            Ok((path.clone(), files.documents(input::GATES_BYTES).collect::<Result<_, _>>()?))
        };
        paths.map(read).collect::<Result<_, _>>().map(Self)
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.0.iter().flat_map(|(_, documents)| documents)
    }

    pub fn has_gate(&self) -> bool {
        self.documents().any(|document| manifest::is_gate(&document.value))
    }

    pub fn take_objects(&mut self, path: &Path, skips_hooks: bool) -> Result<Vec<ObjectRef>, Error> {
        let documents = self.0.iter().position(|(read, _)| read == path).map(|index| self.0.remove(index).1);
        manifests::objects_in(
            &Files::new(vec![path.to_owned()], false).describe(),
            documents.into_iter().flatten().map(Ok),
            skips_hooks,
        )
    }

    /// The only gate, or the one called `name`. `None` if it has problems, which have then been printed. A status in
    /// the file is of some other run.
    pub async fn draft(
        self,
        name: Option<&str>,
        connection: &Connection,
        sandbox: &Sandbox,
    ) -> Result<Option<Draft>, Error> {
        let manifest = Manifest::check(self.into_gate(name)?, connection.namespace_or("default"), sandbox).await;
        output::eprint(&manifest.report());
        let Manifest { name, namespace, object, spec: Some(spec), .. } = manifest else { return Ok(None) };
        connection.check_namespace(namespace.as_deref())?;
        Ok(Some(Draft { name, namespace, spec, object: Some(object) }))
    }

    fn into_gate(self, name: Option<&str>) -> Result<Document, Error> {
        let (paths, documents): (Vec<_>, Vec<_>) = self.0.into_iter().unzip();
        let mut gates: Vec<_> = documents.into_iter().flatten().filter(|it| manifest::is_gate(&it.value)).collect();
        let names = gates.iter().map(|gate| manifest::name_of(&gate.value)).collect::<Vec<_>>().join(", ");
        gates.retain(|gate| name.is_none_or(|name| manifest::name_of(&gate.value) == name));
        match gates.pop() {
            Some(gate) if gates.is_empty() => Ok(gate),
            _ => Err(Error::BadInput(format!(
                "choose one gate with --name: {} has {names}",
                Files::new(paths, false).describe()
            ))),
        }
    }
}
