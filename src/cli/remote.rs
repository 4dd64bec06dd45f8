//! One gate in the cluster.

use std::time::Duration;

use kube::api::{GetParams, Patch, PatchParams};
use serde_json::json;

use super::{Connection, DefaultNamespace, Error, connection::FIRST_CONTACT, names};
use crate::{
    api::{Gate, PLURAL, RETRY_ANNOTATION},
    cluster::{Api, ApiError, gate_collection},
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
        gate_collection(Some(&self.namespace))
    }

    pub async fn get<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        self.explained(self.api.call(self.gates().get(&self.name, &GetParams::default())).await).await
    }

    /// Sets the retry annotation, and gives the gate as it was then.
    pub async fn request_retry(&self, token: &str) -> Result<Gate, Error> {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {RETRY_ANNOTATION: token}}}));
        let parameters = PatchParams { field_manager: Some("installgate-retry".into()), ..PatchParams::default() };
        self.explained(self.api.call(self.gates().patch(&self.name, &parameters, &patch)).await).await
    }

    /// For a gate that does not exist, if there is a near miss.
    pub async fn advice(&self) -> Option<String> {
        let advice = Box::pin(names::advice_on_gate(&self.api, &self.namespace, &self.name)).await?;
        Some(format!("gate {} does not exist: {advice}", self.full_name()))
    }

    async fn explained<T>(&self, result: Result<T, ApiError>) -> Result<T, Error> {
        match result {
            // The server names the object only if it serves the kind.
            Err(ApiError::Refused { code: 404, message, .. }) => Err(self
                .advice()
                .await
                .map_or_else(|| missing(&self.full_name(), message.contains(PLURAL)), Error::BadInput)),
            other => other.map_err(|error| Error::Unreachable(error.to_string())),
        }
    }
}

pub fn missing(full_name: &str, has_crd: bool) -> Error {
    let hint = if has_crd { String::new() } else { format!(": {NO_CRD}") };
    Error::BadInput(format!("gate {full_name} does not exist{hint}"))
}
