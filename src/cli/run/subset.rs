//! The links that `--link` names.

use crate::api::{Link, Spec, Target};

/// In the gate's own order.
pub fn of(spec: &Spec, names: &[String]) -> Result<Spec, String> {
    if let Some(unknown) = names.iter().find(|name| spec.links.iter().all(|link| link.name != **name)) {
        let known: Vec<_> = spec.links.iter().map(|link| link.name.as_str()).collect();
        return Err(format!("the gate has no link {unknown:?}: its links are {}", known.join(", ")));
    }
    for (index, link) in spec.links.iter().enumerate().filter(|(_, link)| names.contains(&link.name)) {
        for skipped in spec.links[..index].iter().filter(|earlier| !names.contains(&earlier.name)) {
            if let Some(capture) = captures(skipped).find(|capture| reads(link, capture, spec)) {
                let (name, skipped) = (&link.name, &skipped.name);
                return Err(format!(
                    "link {name} reads {capture}, which link {skipped} captures: add --link {skipped}"
                ));
            }
        }
    }
    Ok(Spec { links: spec.links.iter().filter(|link| names.contains(&link.name)).cloned().collect(), ..spec.clone() })
}

fn captures(link: &Link) -> impl Iterator<Item = &String> {
    link.wait_for.iter().flat_map(|target| target.capture.iter().flatten()).map(|(name, _)| name)
}

/// An expression that takes `captured` and names none of them may read any.
fn reads(link: &Link, capture: &str, spec: &Spec) -> bool {
    let names = |source: &str, name: &str| {
        let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let uses =
            [format!("captured.{name}"), format!("captured.?{name}"), format!("'{name}'"), format!("\"{name}\"")];
        uses.iter().any(|text| source.split(text.as_str()).skip(1).any(|after| !after.starts_with(is_word)))
    };
    let mut sources = link.wait_for.iter().flat_map(Target::expressions).map(|(_, source)| source);
    sources.any(|source| {
        source.contains("captured")
            && (names(source, capture) || !spec.links.iter().flat_map(captures).any(|other| names(source, other)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_cannot_run_without_the_one_whose_capture_it_reads() {
        for (cel, needs_first) in [
            ("spec.x == gate.captured.ip", true),
            ("spec.x == gate.captured['ip']", true),
            ("size(gate.captured) > 0", true),
            ("spec.x == gate.captured.ip6", false),
            ("spec.ip == 'ip'", false),
        ] {
            let links = format!(
                "links: [{{name: a, waitFor: [{{capture: {{ip: spec.ip}}}}]}}, {{name: b, waitFor: [{{capture: {{ip6: spec.ip}}}}]}},
                         {{name: c, waitFor: [{{cel: \"{cel}\"}}]}}]"
            );
            let picked = of(&serde_saphyr::from_str(&links).unwrap(), &["c".into(), "b".into()]);
            let names = picked.map(|spec| spec.links.into_iter().map(|link| link.name).collect::<String>());
            let refusal = "link c reads ip, which link a captures: add --link a";
            assert_eq!(names, if needs_first { Err(refusal.into()) } else { Ok("bc".into()) }, "{cel}");
        }
    }
}
