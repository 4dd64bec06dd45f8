//! Finds the objects in the manifest of a Helm release, by the rules with which Helm applied them.

mod yaml;

use serde::{Deserialize, Serialize};

use self::yaml::Node;
use super::release::RecordError;
use crate::api::{ObjectRef, limits};

/// RBAC objects may have longer names than other kinds.
const NAME_BYTES: usize = 4096;

/// An object with `generateName` and no name. Helm does not record the name that the API server gave it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnnamedObject {
    pub kind: String,
    pub generate_name: String,
}

#[derive(Default)]
pub struct Manifest {
    pub objects: Vec<ObjectRef>,
    pub unnamed: Vec<UnnamedObject>,
}

impl Manifest {
    /// `document` is the text between two `---` lines. `step` is called between bounded pieces of work.
    pub fn add_document(&mut self, document: &str, step: &dyn Fn()) -> Result<(), RecordError> {
        for root in yaml::parse(document, step).ok_or(RecordError::Corrupt)? {
            let own_type = (root.text("apiVersion"), root.text("kind"));
            match root.get("items") {
                _ if matches!(root, Node::Null) => {}
                None => self.add(own_type, &root)?,
                // Any kind with `items` is a list. The items of a ConfigMapList need not repeat their type.
                Some(items) => {
                    for item in items.elements() {
                        match (item.text("apiVersion"), item.text("kind")) {
                            ("", "") => {
                                self.add((own_type.0, own_type.1.strip_suffix("List").unwrap_or(own_type.1)), item)?;
                            }
                            item_type => self.add(item_type, item)?,
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, (api_version, kind): (&str, &str), object: &Node) -> Result<(), RecordError> {
        // The core group may be written with its empty name.
        let api_version = api_version.strip_prefix('/').unwrap_or(api_version);
        let metadata = |field| object.get("metadata").map_or("", |metadata| metadata.text(field));
        // One that is too long can only be on a cluster-scoped object, where it is ignored.
        let namespace = Some(metadata("namespace")).filter(|it| (1..=limits::LABEL_CHARS).contains(&it.len()));
        let (name, generate_name) = (metadata("name"), metadata("generateName"));
        if ![api_version, kind].iter().all(|it| (1..=limits::NAME_CHARS).contains(&it.len())) {
            return Err(RecordError::Corrupt);
        }
        match (name.len(), generate_name.len()) {
            (1..=NAME_BYTES, _) => {
                self.objects.push(ObjectRef::new(api_version, kind, namespace.unwrap_or_default(), name));
            }
            (0, 1..=NAME_BYTES) => {
                self.unnamed.push(UnnamedObject { kind: kind.into(), generate_name: generate_name.into() });
            }
            _ => return Err(RecordError::Corrupt),
        }
        // More than may be members, as `except` has yet to leave some out.
        if self.objects.len() + self.unnamed.len() > 2 * limits::INSTALL_MEMBERS {
            return Err(RecordError::TooManyObjects);
        }
        Ok(())
    }
}
