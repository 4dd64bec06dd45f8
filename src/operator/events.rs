//! Publishes Events in the background. kube's recorder is not used, since it merges Events that differ in their note.

use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use futures::{
    StreamExt,
    stream::{self, PollNext},
};
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use tokio::sync::mpsc;

use crate::{
    api::{API_VERSION, EventReason, Gate, GateEvent, KIND},
    cluster::Api,
    concurrency::Backoff,
    text,
};

/// Beyond this many waiting Events new ones are dropped, Normal ones first.
const QUEUE: usize = 20_000;
const RESERVED_FOR_WARNINGS: usize = 5_000;
const IN_FLIGHT: usize = 2;
const ATTEMPTS: u32 = 5;
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// An Event's name must leave room for its suffix.
const NAME_BYTES: usize = 230;

struct QueuedEvent {
    namespace: Box<str>,
    gate: Box<str>,
    uid: Box<str>,
    event: GateEvent,
    /// Microseconds, distinct for every Event of this process, which makes names unique and keeps the order.
    time: i64,
    instance: Arc<str>,
}

pub struct EventRecorder {
    /// `LinkFailed` Events, which go first.
    failures: mpsc::Sender<Box<QueuedEvent>>,
    others: mpsc::Sender<Box<QueuedEvent>>,
    instance: Arc<str>,
    last_time: AtomicI64,
}

impl EventRecorder {
    /// Also gives the task that sends the Events. It ends once the recorder is dropped and all are sent.
    pub fn new(api: Api, instance: String) -> (Self, impl Future<Output = ()>) {
        let ((failures, mut first), (others, mut second)) = (mpsc::channel(QUEUE), mpsc::channel(QUEUE));
        let first = stream::poll_fn(move |context| first.poll_recv(context));
        let second = stream::poll_fn(move |context| second.poll_recv(context));
        let events = stream::select_with_strategy(first, second, prefer_first);
        let sending = async move { events.for_each_concurrent(IN_FLIGHT, |event| send(&api, event)).await };
        let instance = text::truncate(instance, 128).into();
        (Self { failures, others, instance, last_time: AtomicI64::new(0) }, sending)
    }

    pub fn publish(&self, gate: &Gate, event: GateEvent) {
        self.last_time.fetch_max(Timestamp::now().as_microsecond(), Ordering::Relaxed);
        let time = self.last_time.fetch_add(1, Ordering::Relaxed);
        let queue = if event.reason == EventReason::LinkFailed { &self.failures } else { &self.others };
        let has_room = event.reason.is_warning() || queue.capacity() > RESERVED_FOR_WARNINGS;
        let (namespace, name, uid) =
            (gate.namespace.as_str().into(), gate.name.as_str().into(), gate.uid.as_str().into());
        let event = QueuedEvent { namespace, gate: name, uid, event, time, instance: self.instance.clone() };
        if !has_room || queue.try_send(Box::new(event)).is_err() {
            tracing::warn!(namespace = gate.namespace, gate = gate.name, "dropped an Event, as too many are waiting");
        }
    }
}

fn prefer_first((): &mut ()) -> PollNext {
    PollNext::Left
}

async fn send(api: &Api, event: Box<QueuedEvent>) {
    let object = to_object(&event);
    let mut backoff = Backoff::default();
    for attempt in 1..=ATTEMPTS {
        let Err(error) = api.create(&object).await else { return };
        match error.code() {
            // An earlier attempt landed after all.
            Some(409) => return,
            // The transport does not repeat a write that may have landed. An Event's name makes that safe.
            None | Some(500..) if error.retry_after().is_none() && attempt < ATTEMPTS => {
                tokio::time::sleep(backoff.next_wait(LONGEST_BACKOFF, None)).await;
            }
            _ => {
                return tracing::warn!(namespace = &*event.namespace, gate = &*event.gate, %error, "cannot publish an Event");
            }
        }
    }
}

fn to_object(queued: &QueuedEvent) -> Event {
    let QueuedEvent { namespace, gate, uid, event, time, instance } = queued;
    let prefix = gate[..gate.floor_char_boundary(NAME_BYTES)].trim_end_matches(['.', '-']);
    Event {
        metadata: ObjectMeta {
            name: Some(format!("{prefix}.{time:x}")),
            namespace: Some(namespace.to_string()),
            ..ObjectMeta::default()
        },
        event_time: Timestamp::from_microsecond(*time).ok().map(MicroTime),
        type_: Some(if event.reason.is_warning() { "Warning" } else { "Normal" }.into()),
        reason: Some(event.reason.to_string()),
        action: Some("Wait".into()),
        note: Some(event.note.clone()),
        regarding: Some(ObjectReference {
            api_version: Some(API_VERSION.into()),
            kind: Some(KIND.into()),
            namespace: Some(namespace.to_string()),
            name: Some(gate.to_string()),
            uid: Some(uid.to_string()),
            ..ObjectReference::default()
        }),
        reporting_controller: Some("installgate.io/operator".into()),
        reporting_instance: Some(instance.to_string()),
        ..Event::default()
    }
}
