//! One gate in the cluster.

use std::time::Duration;

use kube::api::{GetParams, Patch, PatchParams};
use serde_json::json;

use super::{Connection, DefaultNamespace, Error, connection::FIRST_CONTACT};
use crate::{
    api::{Gate, InstallGate, PLURAL, RETRY_ANNOTATION},
    cluster::{Api, ApiError, collection},
};

pub const NO_CRD: &str = "the cluster has no InstallGate CRD, so install the operator or use `run`";

pub struct RemoteGate {
    pub api: Api,
    pub namespace: String,
    pub name: String,
}

impl RemoteGate {
    /// The command's `timeout` bounds a credential plugin too, unless it is 0, which means to look once.
    pub async fn open(connection: &Connection, name: &str, timeout: Option<Duration>) -> Result<Self, Error> {
        let plugin_timeout = timeout.filter(|timeout| !timeout.is_zero()).map(|timeout| timeout.max(FIRST_CONTACT));
        let api = connection.open(connection.config(DefaultNamespace::OfPod)?, plugin_timeout).await?;
        Ok(Self { namespace: api.default_namespace().to_owned(), name: name.to_owned(), api })
    }

    pub fn full_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn gates(&self) -> kube::core::Request {
        collection::<InstallGate>(Some(&self.namespace))
    }

    pub async fn get<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        self.api.call(self.gates().get(&self.name, &GetParams::default())).await.map_err(|error| self.explain(&error))
    }

    /// Sets the retry annotation, and gives the gate as it was then.
    pub async fn request_retry(&self, token: &str) -> Result<Gate, Error> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {RETRY_ANNOTATION: token}}}));
        let parameters = PatchParams { field_manager: Some("installgate-retry".into()), ..PatchParams::default() };
        self.api.call(self.gates().patch(&self.name, &parameters, &patch)).await.map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &ApiError) -> Error {
        match error {
            // The server names the object only if it serves the kind.
            ApiError::Refused { code: 404, message, .. } => missing(&self.full_name(), message.contains(PLURAL)),
            other => Error::Unreachable(other.to_string()),
        }
    }
}

pub fn missing(full_name: &str, has_crd: bool) -> Error {
    let hint = if has_crd { String::new() } else { format!(": {NO_CRD}") };
    Error::BadInput(format!("gate {full_name} does not exist{hint}"))
}
