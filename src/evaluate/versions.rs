//! The versions that a link judged, and whether what is there now has others.
//!
//! A link stores a set of hashes, a few for each object. Something is new if it has a hash that is not in the set, so
//! an object that is gone is no change. A link with too many objects stores only their combined hash, which a deletion
//! changes too.

use std::{
    collections::{BTreeSet, HashSet},
    fmt,
    str::FromStr,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::{Reading, UnservedKind};
use crate::{
    api::{self, JobOutcome, Target, limits},
    graph::{Edge, Relation, Subset},
    health::Why,
    object::ObjectKey,
    projects::version::{self, HASH_BYTES, ObjectVersion, VersionPart},
};

/// What one list showed of a target's objects.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub edge: Edge,
    pub objects: Listed,
    /// The resource version at which a watch last brought a new object.
    pub last_arrival: Option<u64>,
    pub signs: Vec<Sign>,
}

/// What casts doubt on a result though no version in a list is new.
#[derive(Clone, Debug, PartialEq)]
pub enum Sign {
    /// Events show that a Job of this name came and went unseen. For a named target, this is how it ended.
    MissedJob(String, Option<Box<JobOutcome>>),
    /// An applier's source has a newer revision, as this says.
    BehindSource(String),
    /// The gate that is the target withholds its own result.
    Withheld,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Listed {
    Each(Vec<(ObjectKey, ObjectVersion)>),
    /// The combined version of more objects than a link stores.
    Combined(u64),
    Unread(Why, String),
}

impl Listing {
    /// `reading` is what the list of `edge` gave, if it was made.
    pub fn of(edge: Edge, reading: Option<&Reading>) -> Self {
        let objects = match reading {
            Some(Reading::Listed { members, .. }) if members.count() > limits::SET_MEMBERS => {
                Listed::Unread(Why::TooManyMembers, "has too many members".into())
            }
            Some(Reading::Listed { members, .. })
                if members.is_summary() || members.count() > limits::VERSION_HASHES =>
            {
                Listed::Combined(members.combined_version())
            }
            Some(Reading::Listed { members, .. }) => {
                let mut each: Vec<_> = members.versions().map(|(key, version)| (key.clone(), version)).collect();
                each.sort_by(|(one, _), (other, _)| one.cmp(other));
                Listed::Each(each)
            }
            Some(Reading::Unserved { kind: UnservedKind::NotInstalled, .. }) => Listed::Each(Vec::new()),
            Some(unread) => {
                let state = unread.state(&Target::default());
                Listed::Unread(state.why, state.message)
            }
            None => Listed::Unread(Why::Unreadable, "not read yet".into()),
        };
        Self { edge, objects, last_arrival: None, signs: Vec::new() }
    }

    /// The hashes that stand for its objects in a link that could not read them.
    fn unread_hashes(&self) -> Vec<u64> {
        let to = &self.edge.to;
        let hash = |name: &str| version::hash(["unread", &to.kind, to.namespace(), name]);
        match (&to.subset, to.subset.names()) {
            (_, Some(names)) => names.iter().map(|name| hash(name)).collect(),
            (Subset::Labelled(selector, _), None) => vec![hash(&selector.query())],
            (_, None) => vec![hash("")],
        }
    }

    fn combined(&self) -> u64 {
        match &self.objects {
            Listed::Each(objects) => objects.iter().fold(0, |all, (_, version)| all ^ version.combined()),
            Listed::Combined(combined) => *combined,
            Listed::Unread(..) => 0,
        }
    }

    /// `Deployment/web`, `Helm release shop`, or with no name `the Deployments`.
    fn label(&self, key: Option<&ObjectKey>) -> String {
        let to = &self.edge.to;
        match (&to.subset, key) {
            (Subset::Labelled(selector, _), _) if self.edge.relation == Relation::RecordedIn => {
                let name = selector.match_labels.as_ref().and_then(|labels| labels.get("name"));
                format!("Helm release {}", name.map_or("", String::as_str))
            }
            (_, Some(key)) => match key.namespace().filter(|_| to.namespace.is_none()) {
                Some(namespace) => format!("{}/{} in {namespace}", to.kind, key.name()),
                None => format!("{}/{}", to.kind, key.name()),
            },
            (Subset::Named(name), None) => format!("{}/{name}", to.kind),
            (_, None) => format!("the {}s", to.kind),
        }
    }
}

/// The value of `status.links[].versions`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Versions {
    /// Of every object, unless `is_combined`, and of what could not be read.
    hashes: BTreeSet<u64>,
    combined: u64,
    is_combined: bool,
}

impl Versions {
    /// It keeps each object's hashes if there is `room` for that many.
    pub fn of(listings: &[Listing], room: usize) -> Self {
        let (mut versions, mut of_objects) = (Self::default(), Vec::new());
        for listing in listings {
            versions.combined = version_sum(versions.combined, listing.combined());
            match &listing.objects {
                Listed::Each(objects) => {
                    of_objects.extend(objects.iter().flat_map(|(_, it)| it.parts()).map(|it| it.1));
                }
                Listed::Combined(_) => versions.is_combined = true,
                Listed::Unread(..) => versions.hashes.extend(listing.unread_hashes()),
            }
        }
        versions.is_combined |= of_objects.len() > room;
        versions.hashes.extend(of_objects.into_iter().filter(|_| !versions.is_combined));
        versions
    }

    /// Whether a link stored only the combined hash, without decoding what it stored.
    pub fn is_combined(stored: &str) -> bool {
        stored.starts_with("sum:")
    }

    pub fn hash_count(&self) -> usize {
        self.hashes.len()
    }
}

/// Not an exclusive or, under which two targets that name the same objects would cancel out.
fn version_sum(sum: u64, more: u64) -> u64 {
    (sum + more) % (1 << (8 * HASH_BYTES))
}

impl fmt::Display for Versions {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hashes = [&self.combined].into_iter().chain(&self.hashes);
        let bytes: Vec<_> = hashes.flat_map(|hash| hash.to_be_bytes().into_iter().skip(8 - HASH_BYTES)).collect();
        write!(out, "{}:{}", if self.is_combined { "sum" } else { "each" }, BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Versions {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (form, encoded) = text.split_once(':').filter(|(form, _)| ["sum", "each"].contains(form)).ok_or(())?;
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(encoded).map_err(drop)?;
        let mut hashes = bytes.chunks(HASH_BYTES).map(version::from_bytes);
        Ok(Self { combined: hashes.next().ok_or(())?, hashes: hashes.collect(), is_combined: form == "sum" })
    }
}

/// A version that no link has judged.
#[derive(Debug, PartialEq)]
pub struct NewVersion<'a> {
    /// Such as `Deployment/web has a new pod template`.
    pub message: String,
    /// `None` if only the combined hash or a `Sign` shows it.
    pub object: Option<(&'a Listing, &'a ObjectKey)>,
}

/// How what is there now differs from what a run judged.
#[derive(Debug, Default, PartialEq)]
pub struct Comparison<'a> {
    /// In the order of their links.
    pub new: Vec<NewVersion<'a>>,
    /// Something that was judged and could not be read now, and why.
    pub unread: Option<(Why, String)>,
}

impl<'a> Comparison<'a> {
    /// `listings` has those of each link, from the first on. A link that has stored no versions has none that are new.
    pub fn of(links: &[api::LinkStatus], listings: &'a [Vec<Listing>]) -> Self {
        let (mut comparison, mut seen_later) = (Self::default(), HashSet::new());
        for (link, listings) in links.iter().zip(listings).rev() {
            if let Some(judged) = link.versions.as_deref().and_then(|text| text.parse().ok()) {
                let later = std::mem::take(&mut comparison.new);
                comparison.add_link(&link.name, &judged, listings, &seen_later);
                comparison.new.extend(later);
            }
            for Listing { objects, .. } in listings {
                if let Listed::Each(objects) = objects {
                    seen_later.extend(objects.iter().map(|(_, version)| version.part(VersionPart::Uid)));
                }
            }
        }
        comparison
    }

    /// An object that is `seen_later` has the version that the later link saw.
    fn add_link(&mut self, name: &str, judged: &Versions, listings: &'a [Listing], seen_later: &HashSet<u64>) {
        let was_read = |listing: &&Listing| !listing.unread_hashes().iter().any(|hash| judged.hashes.contains(hash));
        let (mut combined, mut needs_combined, mut is_whole) = (0, judged.is_combined, true);
        for listing in listings.iter().filter(was_read) {
            combined = version_sum(combined, listing.combined());
            listing.signs.iter().for_each(|sign| self.add_sign(listing, sign));
            match &listing.objects {
                Listed::Each(objects) if !judged.is_combined => {
                    let objects = objects.iter().filter(|(_, it)| !seen_later.contains(&it.part(VersionPart::Uid)));
                    self.new.extend(objects.filter_map(|(key, version)| {
                        let (part, _) = version.parts().find(|(_, hash)| !judged.hashes.contains(hash))?;
                        let message = format!("{} {}", listing.label(Some(key)), describe(&listing.edge, part));
                        Some(NewVersion { message, object: Some((listing, key)) })
                    }));
                }
                Listed::Each(_) | Listed::Combined(_) => needs_combined = true,
                Listed::Unread(why, message) => {
                    is_whole = false;
                    self.unread = Some((*why, format!("{}: {message}", listing.label(None))));
                }
            }
        }
        if needs_combined && is_whole && combined != judged.combined {
            self.new.push(NewVersion { message: format!("the objects of link {name} have changed"), object: None });
        }
    }

    fn add_sign(&mut self, listing: &Listing, sign: &Sign) {
        let message = match sign {
            Sign::MissedJob(name, _) => format!("Job/{name} was created"),
            Sign::BehindSource(message) => format!("{} is behind: {message}", listing.label(None)),
            Sign::Withheld => {
                let message = format!("{} is comparing its own", listing.label(None));
                return self.unread = Some((Why::Unreachable, message));
            }
        };
        self.new.push(NewVersion { message, object: None });
    }
}

fn describe(edge: &Edge, part: VersionPart) -> &'static str {
    match (part, edge.to.kind.as_str()) {
        _ if edge.relation == Relation::RecordedIn => "has a new revision",
        (VersionPart::Uid, _) if edge.to.subset.names().is_none() => "has joined the set",
        (VersionPart::Uid, _) => "was created",
        (VersionPart::PodTemplate, _) => "has a new pod template",
        (VersionPart::Spec, "ConfigMap" | "Secret") => "has new data",
        (VersionPart::Spec, _) => "has a new spec",
        (VersionPart::Revision, api::KIND) => "has started a new run",
        (VersionPart::Revision | VersionPart::Values, _) => "has a new revision or new values",
    }
}
