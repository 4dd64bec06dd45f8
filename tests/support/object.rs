//! A handle on one object in a cluster, which need not exist yet.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Api, ApiError, items, text, wait_for, wait_until};

#[derive(Clone)]
pub struct Object {
    api: Api,
    pub name: String,
    /// Its path on the API server.
    pub path: String,
}

impl Object {
    #[track_caller]
    pub fn new(api: &Api, api_version: &str, kind: &str, namespace: Option<&str>, name: &str) -> Self {
        let path = format!("{}/{name}", api.collection(api_version, kind, namespace));
        Self { api: api.clone(), name: name.to_owned(), path }
    }

    /// Applies a manifest, in `namespace` unless it names its own, and then its `status` if it has one.
    #[track_caller]
    pub fn apply(api: &Api, namespace: Option<&str>, manifest: &Value) -> Result<Self, ApiError> {
        let metadata = &manifest["metadata"];
        let namespace = metadata["namespace"].as_str().or(namespace);
        let object =
            Self::new(api, text(&manifest["apiVersion"]), text(&manifest["kind"]), namespace, text(&metadata["name"]));
        let mut manifest = manifest.clone();
        let status = manifest.as_object_mut().unwrap().remove("status");
        api.apply(&object.path, &manifest)?;
        if let Some(status) = status {
            object.patch_status(&status);
        }
        Ok(object)
    }

    #[track_caller]
    pub fn try_get(&self) -> Option<Value> {
        match self.api.get(&self.path) {
            Err(ApiError { code: 404, .. }) => None,
            other => Some(other.unwrap()),
        }
    }

    #[track_caller]
    pub fn get(&self) -> Value {
        self.api.get(&self.path).unwrap()
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.get()["status"].take()
    }

    /// A JSON merge patch: null removes a field, and a list replaces a list.
    #[track_caller]
    pub fn patch(&self, patch: &Value) {
        self.api.merge_patch(&self.path, patch).unwrap();
    }

    /// A JSON merge patch of what is under `status`.
    #[track_caller]
    pub fn patch_status(&self, status: &Value) {
        self.api.merge_patch(&format!("{}/status", self.path), &json!({"status": status})).unwrap();
    }

    /// Sets one condition as a controller would, for the current generation, and keeps the others.
    #[track_caller]
    pub fn set_condition(&self, kind: &str, status: &str, reason: &str, message: &str) {
        let object = self.get();
        let generation = &object["metadata"]["generation"];
        let mut conditions = items(&object["status"]["conditions"]).to_vec();
        conditions.retain(|condition| condition["type"] != kind);
        conditions.push(json!({
            "type": kind, "status": status, "reason": reason, "message": message,
            "observedGeneration": generation, "lastTransitionTime": format!("{:.0}", Timestamp::now()),
        }));
        self.patch_status(&json!({"observedGeneration": generation, "conditions": conditions}));
    }

    #[track_caller]
    pub fn set_ready(&self, ready: bool) {
        let (status, reason, message) =
            if ready { ("True", "Succeeded", "all done") } else { ("False", "Progressing", "still working") };
        self.set_condition("Ready", status, reason, message);
    }

    /// Asks for its deletion, which finalizers may hold up.
    #[track_caller]
    pub fn delete(&self) {
        self.api.delete(&self.path).unwrap();
    }

    #[track_caller]
    pub fn wait_until_gone(&self) {
        wait_until(&format!("{} to be gone", self.path), || self.try_get().is_none());
    }

    /// Returns the object as it was when it first existed and satisfied `holds`. Outlasts an API server's restart.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        wait_for(&format!("{}: {what}", self.path), || self.api.get(&self.path).ok().filter(&mut holds))
    }
}
