//! A watch that notes when each change arrived.

use std::{
    sync::mpsc::{Receiver, channel},
    time::Instant,
};

use http_body_util::BodyExt;
use tokio::task::JoinHandle;

use crate::support::{Namespace, PATIENCE, Value, block_on, text};

pub struct Feed {
    lines: Receiver<(Instant, Vec<u8>)>,
    task: JoinHandle<()>,
}

impl Feed {
    /// Every later change to the objects of a kind in the namespace, or to the one that is named.
    pub fn open(ns: &Namespace, api_version: &str, kind: &str, name: Option<&str>) -> Self {
        let api = ns.cluster.api();
        let collection = api.collection(api_version, kind, Some(&ns.name));
        let list = api.get(&format!("{collection}?limit=1")).unwrap();
        let only = name.map(|name| format!("&fieldSelector=metadata.name%3D{name}")).unwrap_or_default();
        let path =
            format!("{collection}?watch=true&resourceVersion={}{only}", text(&list["metadata"]["resourceVersion"]));
        let (sender, lines) = channel();
        block_on(async {
            let request = http::Request::get(path).body(Vec::new().into()).unwrap();
            let mut body = api.client().send(request).await.unwrap().into_body();
            let task = tokio::spawn(async move {
                let mut line = Vec::new();
                while let Some(Ok(frame)) = body.frame().await {
                    let (arrived, data) = (Instant::now(), frame.into_data().unwrap_or_default());
                    for piece in data.split_inclusive(|byte| *byte == b'\n') {
                        line.extend_from_slice(piece);
                        if piece.ends_with(b"\n") {
                            let _ = sender.send((arrived, std::mem::take(&mut line)));
                        }
                    }
                }
            });
            Self { lines, task }
        })
    }

    /// The next object that is `wanted`, and when it arrived.
    pub fn until(&self, wanted: impl Fn(&Value) -> bool) -> (Instant, Value) {
        loop {
            let (arrived, line) = self.lines.recv_timeout(PATIENCE).expect("the awaited change never came");
            let object = serde_json::from_slice::<Value>(&line).unwrap()["object"].take();
            if wanted(&object) {
                return (arrived, object);
            }
        }
    }

    /// When a gate was seen to reach a phase.
    pub fn until_phase(&self, name: &str, phase: &str) -> Instant {
        self.until(|gate| gate["metadata"]["name"] == name && gate["status"]["phase"] == phase).0
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}
