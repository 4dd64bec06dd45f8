use super::{Judgement, Verdict, assert_says, counted, membership, widget};
use crate::{api::Target, health::parse_cel};

fn judge(source: &str) -> Judgement {
    let object = widget(
        "{metadata: {namespace: shop, labels: {app.test/tier: db}}, spec: {replicas: 3, share: 0.5, none: null}, \
          status: {revision: '2.0+ab@sha256:aa', conditions: [Ready, Synced=False]}}",
    );
    counted(membership(&Target { cel: Some(source.into()), ..Target::default() }, &object))
}

#[test]
fn kubernetes_expressions_hold() {
    for source in [
        "self.kind == kind && apiVersion == 'example.test/v1' && metadata.namespace == 'shop'",
        "spec.replicas - 1 == 2 && spec.share < 1 && spec.none == null && -spec.replicas < 0",
        "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
        "status.conditions.exists_one(spec, spec.status == 'False') && spec.replicas == 3",
        "status.revision.split('+')[0] == gate.revision && status.revision.endsWith('@' + gate.captured.digest)",
        "metadata.labels['app.test/tier'].upperAscii() == 'DB' && 'app.test/tier' in metadata.labels",
        "spec.?absent.?deeper.orValue(7) == 7 && metadata.labels[?'absent'].hasValue() == false",
        "!has(data.key) && has(status.revision) && (status.absent == 1 || true)",
        "' a '.trim().replace('a', 'bc').substring(1).charAt(0) == 'c' && 'abc'.indexOf('c') == 2",
        "['a', 'b'].join('-') == 'a-b' && '%s:%d'.format(['a', 1]) == 'a:1' && 'v1'.matches('^v[0-9]$')",
        "'a1b22'.find('[0-9]+') == '1' && 'a'.find('[0-9]') == '' && 'a1b22'.findAll('[0-9]+') == ['1', '22']",
        "'1 2 3'.findAll('[0-9]', 2) == ['1', '2'] && '1 2'.findAll('[0-9]', -1).size() == 2",
        "[1, 3, 2].sum() == 6 && [1, 3, 2].max() == 3 && [2, 1].min() == 1 && [].sum() == 0",
        "[1, 1, 2].isSorted() && ![2, 1].isSorted() && [1, 2, 1].lastIndexOf(1) == 2 && ['a'].indexOf('b') == -1",
        "[4, 5].first().value() == 4 && [4, 5].last().orValue(0) == 5 && !([].last().hasValue())",
        "sets.contains([1, 2], [2]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])",
        "timestamp('2030-01-01T00:00:00Z') + duration('1h') > timestamp('2030-01-01T00:30:00Z')",
        "int('12') + size(string(spec.replicas)) == 13 && string(base64.decode('b2s=')) == 'ok'",
    ] {
        assert_eq!(judge(source).message, "cel is true", "{source}");
    }
}

#[test]
fn an_expression_gives_what_cel_go_gives_or_is_refused() {
    let mut lines = include_str!("cel_go.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let object = serde_json::from_str(lines.next().unwrap()).unwrap();
    let is_true = |source: String| {
        counted(membership(&Target { cel: Some(source.into()), ..Target::default() }, &object)).verdict
            == Verdict::Ready
    };
    let differs = |line: &&str| {
        let (source, expected) = line.rsplit_once(" => ").unwrap();
        let mistake = crate::health::find_cel_mistake(source, true);
        let is_refused = parse_cel(source).is_err() || mistake.is_some_and(|it| it.is_fatal && !it.may_be_field);
        match expected {
            "refused" => !is_refused,
            "error" => is_true(format!("size([{source}\n]) == 1")),
            value => {
                is_refused || !is_true(format!("[{source}\n].all(it, it == {value} && type(it) == type({value}))"))
            }
        }
    };
    assert_eq!(lines.filter(differs).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_filter_on_type_cannot_leave_out_an_object_that_did_not_decode() {
    let target = Target { filter: Some("type == 'Opaque'".into()), ..Target::default() };
    let check = crate::health::Check { target: &target, kind_script: None, facts: &super::facts() };
    assert_says(
        &counted(check.judge_undecodable(&widget("{}"), "bad", &|_| {})),
        Verdict::Progressing,
        "cannot decode",
    );
}

#[test]
fn an_error_waits_and_is_named_without_dumping_values() {
    for (source, error) in [
        ("status.absent == 1", "waiting for status.absent, which cel reads and is not set"),
        ("self.status.absent.deeper.startsWith('a')", "waiting for self.status.absent.deeper, which"),
        ("status['absent'] == 1", "waiting for the field absent, which"),
        ("staus.ready", "error in cel: staus is no variable"),
        ("status.revision", "the result is of type string, not a boolean"),
        ("spec.replicas / 0 == 1", "division by zero"),
        ("[].max() == 1", "the list is empty"),
        ("'a'.find('(') == ''", "unclosed group"),
    ] {
        assert_says(&judge(source), Verdict::Progressing, error);
    }
    for source in ["spec + 1 == 2", "spec < status", "spec[spec] == 1", "spec.trim() == ''", "status.conditions[9]"] {
        let message = judge(source).message;
        assert!(message.starts_with("error in cel: ") && !message.contains("replicas"), "{source}: {message}");
    }
}

#[test]
fn an_absent_status_is_waited_for_and_is_not_an_empty_one() {
    let target = Target { cel: Some("!has(status.error)".into()), ..Target::default() };
    assert_says(&counted(membership(&target, &widget("{}"))), Verdict::Progressing, "waiting for status.error");
}

#[test]
fn a_syntax_error_gives_its_place() {
    assert!(parse_cel("true &&\n  == 1").unwrap_err().starts_with("line 2, column 3: "));
    assert!(parse_cel("").is_err());
}

#[test]
fn a_name_that_no_object_can_define_is_a_mistake() {
    for (source, expected) in [
        ("status.phase == Active", Some((true, "write 'Active' for text"))),
        ("size(subsets) > 0 && type == 'Opaque'", None),
        ("status.phase == active", Some((true, "or self.active for a field"))),
        ("object.spec.paused", Some((true, "the object is self"))),
        ("url(spec.url).getHost() == 'a'", Some((true, "url is not supported"))),
        ("cel.bind(a, 1, a == 1)", Some((true, "cel.bind is not supported"))),
        ("kind.matches('a(?=b)')", Some((true, "not valid RE2"))),
        ("duration(spec.every) < duration('1d')", Some((true, "such as 1h30m"))),
        ("quantity(spec.size) > quantity('1Gi')", Some((true, "isGreaterThan"))),
        ("spec.ports.all(i, p, p > j)", Some((true, "j is no variable"))),
        ("metadata.name.startswith('d')", Some((true, "did you mean startsWith?"))),
        ("startsWith(metadata.name, 'd')", Some((true, "write VALUE.startsWith(...)"))),
        ("len(spec.items) > 0", Some((true, "did you mean size?"))),
        ("status.conditions.exists(c, c.type == Ready)", Some((true, "Ready is no variable"))),
        ("status.conditions.exists(c, true) && c.type == ''", Some((true, "c is no variable"))),
        ("!(status.phase == 'X' && foo)", Some((false, "foo is no variable"))),
        ("has(status.ok) || status.phase == Active", Some((false, "Active is no variable"))),
        ("status.conditions.all(c, c.items.exists_one(i, i == c.type)) && [1].map(x, x + 1)[0] == 2", None),
        (
            "sets.contains([1], [1]) && math.greatest(1, 2) == 2 && optional.of(1).hasValue() && base64.encode(b'a') != ''",
            None,
        ),
        ("type(spec.?size.orValue(1)) == int && type(timestamp(status.at)) == google.protobuf.Timestamp", None),
        (
            "gate.revision in [kind, apiVersion, string(self.x)] && !has(data.key) && duration('1s') > duration('0s')",
            None,
        ),
        ("spec.?a.optMap(v, v + 1).or(optional.none()).hasValue() && 'a'.matches('a') && .status.ok", None),
    ] {
        let found = crate::health::find_cel_mistake(source, true);
        assert_eq!(found.as_ref().map(|it| it.is_fatal), expected.map(|it| it.0), "{source}: {found:?}");
        assert!(found.iter().zip(expected).all(|(found, (_, part))| found.message.contains(part)), "{found:?}");
    }
}

#[test]
fn a_mistake_behind_a_guard_is_fatal_only_where_the_guard_must_be_true() {
    let is_fatal =
        |it| crate::health::find_cel_mistake("has(status.reason) && status.reason == Error", it).unwrap().is_fatal;
    assert_eq!([true, false].map(is_fatal), [true, false]);
}
