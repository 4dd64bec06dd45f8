use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn documents(bytes: impl Into<Vec<u8>>) -> Result<Vec<Document>, String> {
    DocumentStream::new("f".into(), bytes.into()).and_then(Iterator::collect).map_err(|error| error.to_string())
}

fn values(bytes: impl Into<Vec<u8>>) -> Result<Vec<Value>, String> {
    Ok(documents(bytes)?.into_iter().map(|document| document.value).collect())
}

#[test]
fn scalars_are_what_kubectl_sends() {
    let written = "[yes, On, n, 'yes', !!str no, ~, 1.10, 3.0, 1e3, 0755, 089, 0x1f, 0o17, -0b11, 1_000, +5, .5, \
                   1.2.3, 12:30, 2026-03-01, 0x, 1e, inf, +, 1e999, !!int '7']";
    let sent = json!([
        true,
        true,
        false,
        "yes",
        "no",
        null,
        1.1,
        3,
        1000,
        493,
        89,
        31,
        15,
        -3,
        1000,
        5,
        0.5,
        "1.2.3",
        "12:30",
        "2026-03-01",
        "0x",
        "1e",
        "inf",
        "+",
        "1e999",
        7
    ]);
    assert_eq!(values(format!("a: {written}\non: 1\n8: 2")).unwrap(), [json!({"a": sent, "true": 1, "8": 2})]);
    assert_eq!(values(r#"{"a": [3.0, 2.5, "\ud83d\ude00"]}"#).unwrap(), [json!({"a": [3, 2.5, "😀"]})]);
}

#[test]
fn merges_are_applied_in_the_order_written() {
    let text = "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 0, <<: [*a, *b], r: 3}";
    assert_eq!(values(text).unwrap()[0]["c"], json!({"p": 1, "q": 1, "r": 3}));
}

#[test]
fn lists_are_flattened_and_their_members_located() {
    let text = "%YAML 1.1\n---\n# nothing\n---\nkind: List\nitems:\n- {kind: A}\n- kind: PodList\n  apiVersion: v1\n  \
                items:\n  - spec:\n      a: 1\n      a: 2\n...\n---\n{\"kind\": \"List\", \"items\": null}\n\n[{}]";
    let found = documents(text).unwrap();
    let positions: Vec<_> = found.iter().map(Document::position).collect();
    assert_eq!(positions, ["f:5: items[0]", "f:5: items[1].items[0]", "f:18: [0]"]);
    assert_eq!(found[1].value, json!({"apiVersion": "v1", "kind": "Pod", "spec": {"a": 2}}));
    let outline = found[1].outline();
    assert_eq!((outline.line_of("spec.missing[3]"), outline.line_of("spec.a")), (11, 13));
    assert_eq!(outline.repeated().collect::<Vec<_>>(), ["spec.a"]);
    assert_eq!(found[0].outline().repeated().count(), 0);
}

#[test]
fn a_mistake_is_located_and_named() {
    for (bytes, message) in [
        (&b"a: 1\n---\nb: 1\n c: 2\n"[..], "f:4: "),
        (b"{\"a\": 1}\n{\"a\": [1}\n", "f:2: "),
        (b"a: 1\n---\njust words", "f:3: this is not a Kubernetes object"),
        (b"a: {{ .Values.a }}", "if {{ }} is a template"),
        (b"a:\xc2\xa01\nb: 2", "f:1: mapping values are not allowed in this context: this line has a no-break"),
        (b"```yaml\na: 1\n```", "Markdown"),
        (b"// note\n{\n\"a\": 1}", "f:1: mapping values are not allowed in this context: // starts no comment"),
        (b"a: &a [*a]", "alias of itself"),
        (b"a: .inf", "put it in quotes"),
        (b"a: .inf", "f:1: .inf is no JSON number: put it in quotes"),
        (b"a: 1\nb: {<<: 1}", "f:2: << takes a mapping"),
        (b"a: 1\n...\nb: 2", "write --- on a line of its own"),
        (b"a: caf\xe9", "not UTF-8"),
        (b"a: 1\n\0b: 2", "NUL"),
        (b"\xff\xfea\0:", "cut short"),
    ] {
        let error = values(bytes).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(values(&b"a: 1 # caf\xe9"[..]).unwrap(), [json!({"a": 1})]);
}

#[test]
fn depth_and_aliases_are_bounded() {
    // Files are read on the main thread. Unoptimised, the deepest one needs more than a test thread's 2 MiB.
    std::thread::Builder::new().stack_size(8 << 20).spawn(check_bounds).unwrap().join().unwrap();
}

fn check_bounds() {
    let nested = |depth| format!("a: {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(values(nested(126)).is_ok());
    assert!(values(nested(200)).unwrap_err().contains("levels deep"));
    assert!(values(format!("{{\"a\": {}", "[".repeat(100_000))).is_err());
    assert!(values("[".repeat(1000) + &"]".repeat(1000)).unwrap_err().contains("levels deep"));

    let aliases = |levels: usize, width| {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(width));
        "a0: &a0 x\n".to_owned() + &(1..=levels).map(level).collect::<String>()
    };
    assert!(values(aliases(4, 9)).is_ok());
    assert!(values(aliases(12, 9)).unwrap_err().contains("aliases expand"));
    assert!(values(aliases(200, 1)).unwrap_err().contains("levels deep"));
    let long_text = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000));
    assert!(values(long_text).unwrap_err().contains("aliases expand"));
    let many_small_bombs = (aliases(4, 9) + "---\n").repeat(100);
    assert!(values(many_small_bombs).unwrap_err().contains("aliases expand"));
}

fn object() -> impl Strategy<Value = Value> {
    let text = "(yes|null|0755|1\\.10|---|\\.\\.\\.|[a-z#:&*'\"\\\\{ \n\té😀-]){0,4}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        text.prop_map(Value::from),
    ];
    let mapping = move |value| prop::collection::btree_map(text, value, 0..4).prop_map(Value::from_iter);
    mapping(
        leaf.prop_recursive(3, 16, 4, move |inner| {
            prop_oneof![prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from), mapping(inner)].boxed()
        })
        .boxed(),
    )
}

/// Block YAML with comments, whose strings are quoted as in JSON.
fn block(value: &Value, indent: usize) -> String {
    let entry = |head: String, inner| format!("\n{:indent$}{head} {}", "", block(inner, indent + 2));
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().map(|item| entry("-".into(), item)).collect(),
        Value::Object(map) if !map.is_empty() => {
            map.iter().map(|(key, it)| entry(format!("{}:", json!(key)), it)).collect()
        }
        other => format!("{other} # ---"),
    }
}

fn encode(text: &str, encoding: u8) -> Vec<u8> {
    match encoding {
        0 => text.into(),
        1 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        2 => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.chars().map(u32::from).flat_map(u32::to_le_bytes).collect(),
    }
}

#[test]
fn encodings_that_kubectl_refuses_are_refused() {
    for (text, encoding) in [("a: 1", 1), ("a: 1", 2), ("a: 1", 3), ("\u{feff}a: 1", 3)] {
        let error = values(encode(text, encoding)).unwrap_err();
        assert!(error.starts_with("cannot read f: ") && error.contains("save it as UTF-8"), "{error}");
    }
}

proptest! {
    #[test]
    fn every_way_of_saving_objects_reads_the_same(
        objects in prop::collection::vec(object(), 1..4), layout in 0..6, encoding in 0..3u8, crlf: bool, bom: bool,
    ) {
        let each = |write: &dyn Fn(&Value) -> String| objects.iter().map(write).collect::<String>();
        let list = json!({"kind": "List", "items": objects});
        let text = match layout {
            0 => each(&|object| format!("---\n# InputFile: empty.yaml\n---\n{}\n", block(object, 0))),
            1 => each(&|object| format!("{object}\n")),
            2 => each(&|object| format!("{object:#}\n---\n")),
            3 => each(&|object| format!("{}\n\u{feff}---\n", block(object, 0))),
            4 => block(&list, 0),
            _ => format!("{list:#}"),
        };
        let text = if crlf { text.replace('\n', "\r\n") } else { text };
        let text = if bom || encoding > 0 { format!("\u{feff}{text}") } else { text };
        prop_assert_eq!(values(encode(&text, encoding)), Ok(objects));
    }

    #[test]
    fn any_bytes_give_objects_or_an_error_that_names_the_file(
        bytes in prop_oneof![
            any::<Vec<u8>>(),
            "(a|: |- |\n| |---|\\.\\.\\.|<<|&a |\\*a|!!|[\\[\\]{},|>?#%'\"é\u{feff}\t]){0,24}".prop_map(String::into_bytes),
        ],
    ) {
        match documents(bytes) {
            Ok(found) => prop_assert!(found.iter().all(|it| it.value.is_object() && it.outline().line_of("a") > 0)),
            Err(error) => prop_assert!(error.starts_with("f:") || error.starts_with("cannot read f: "), "{error}"),
        }
    }
}

#[test]
fn a_large_list_reads_like_its_members_one_by_one() {
    use serde_json::{Value, json};
    let read = |text: String| -> Vec<Value> {
        super::DocumentStream::new("file".into(), text.into_bytes()).unwrap().map(|it| it.unwrap().value).collect()
    };
    let bare: Vec<_> =
        (0..300).map(|at| json!({"metadata": {"name": at.to_string()}, "data": "é".repeat(500)})).collect();
    let mut typed = bare.clone();
    for object in &mut typed {
        (object["apiVersion"], object["kind"]) = ("v1".into(), "Pod".into());
    }
    let no_list = json!({"apiVersion": "v1", "kind": "Basket", "items": bare});
    for (document, expected) in [
        (json!({"apiVersion": "v1", "items": bare, "kind": "PodList"}), typed.clone()),
        (json!({"apiVersion": "v1", "items": typed, "kind": "List"}), typed.clone()),
        (json!(typed), typed.clone()),
        (no_list.clone(), vec![no_list]),
    ] {
        assert!(document.to_string().len() > 256 * 1024);
        assert!(read(format!("---\n{document:#}")) == expected);
        assert!(read(serde_saphyr::to_string(&document).unwrap()) == expected);
    }
}
