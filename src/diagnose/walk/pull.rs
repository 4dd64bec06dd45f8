//! An image that cannot be pulled, in the words of containerd and CRI-O.

use super::{Container, Walk};
use crate::{
    api::CauseReason,
    diagnose::candidate::{CandidateCause, because},
    health::Fields,
};

pub(super) const PULL_FAILURES: [&str; 7] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];
const DENIED: &str = "the registry denies access, or has no such repository";
/// The runtime's own words contain addresses and ports that change with each attempt.
const PULL_ERRORS: [(&[&str], &str); 13] = [
    (&["pull policy of never"], "it is not on the node, and imagePullPolicy is Never"),
    (&["invalid reference format", "couldn't parse image"], "that is not a valid image name"),
    (&["short-name", "short name"], "the node wants the name of its registry written out"),
    (
        &["no match for platform", "no matching manifest", "no image found in"],
        "it is not built for the node's platform",
    ),
    (&["no space left"], "the node's disk is full"),
    (&["source image rejected", "signature validation"], "the node's policy rejects it or its signature"),
    (&["toomanyrequests", "too many requests"], "the registry's rate limit is reached"),
    (
        &[
            "unauthorized",
            "denied",
            "403 forbidden",
            "(forbidden)",
            "authorization failed",
            "no basic auth",
            "authentication required",
        ],
        DENIED,
    ),
    (&["no such host", "server misbehaving"], UNREACHABLE),
    (&["not found", "manifest unknown", "name unknown"], "the registry has no such image"),
    (&["response to https client"], "the registry does not use TLS"),
    (&["x509:", "tls:"], "the node does not trust the registry's certificate"),
    (&["dial tcp", "timeout", "deadline exceeded", "connection reset"], UNREACHABLE),
];
const UNREACHABLE: &str = "the node cannot reach the registry";

impl Walk<'_> {
    pub(super) fn pull_failure(&mut self, container: Container<'_>, complaint: &str) -> CandidateCause {
        let image = failing_image(container, complaint);
        let why = pull_error(complaint, image).or_else(|| {
            // Before Kubernetes 1.32, a back-off does not repeat the error that led to it.
            let events = self.events(container.pod);
            let mut failures =
                events.iter().filter(|it| it.reason == "Failed" && it.concerns_container(container.name()));
            failures.find_map(|event| pull_error(&event.message, image))
        });
        let cannot_pull = format!("cannot pull image {image}");
        match (why == Some(DENIED)).then(|| self.pull_secrets(container.pod)).flatten() {
            Some(missing) => container.candidate(CauseReason::MissingSecret, &because(cannot_pull, &missing.detail)),
            None => container.candidate(CauseReason::ImagePullFailed, &because(cannot_pull, why.unwrap_or_default())),
        }
    }
}

/// The kubelet reports the image of a volume as if it were that of the container that mounts it.
fn failing_image<'a>(container: Container<'a>, complaint: &str) -> &'a str {
    let own = container.spec.text("image");
    let of_volumes = container.pod.items("spec.volumes").iter().filter_map(|it| it["image"]["reference"].as_str());
    // One name may be the start of another.
    of_volumes.chain([own]).filter(|image| complaint.contains(image)).max_by_key(|image| image.len()).unwrap_or(own)
}

/// The message quotes the image's name, its parts and its URLs, any of which may look like a sign.
fn pull_error(message: &str, image: &str) -> Option<&'static str> {
    let is_of_the_name = |word: &str| {
        let word = word.trim_matches(|character: char| !character.is_alphanumeric());
        word.contains(['/', '.', ':', '@']) || image.split(['/', ':', '@']).any(|part| part == word)
    };
    let words: Vec<_> = message.split_whitespace().filter(|word| !is_of_the_name(word)).collect();
    let error = words.join(" ").to_lowercase();
    PULL_ERRORS.iter().find(|(signs, _)| signs.iter().any(|sign| error.contains(sign))).map(|(_, why)| *why)
}
