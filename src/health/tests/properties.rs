use proptest::{prelude::*, sample::select};
use serde_json::{Value, json};

use super::{NOW, Verdict, cases};
use crate::{api::limits, health::standard};

/// Every field name and every string in the cases, so that random objects get past the rules' first tests.
fn vocabulary(value: &Value, names: &mut Vec<String>, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| vocabulary(item, names, texts)),
        Value::Object(fields) => {
            names.extend(fields.keys().cloned());
            fields.values().for_each(|field| vocabulary(field, names, texts));
        }
        _ => {}
    }
}

fn any_json(cases: &[cases::Case]) -> impl Strategy<Value = Value> + use<> {
    let (mut names, mut texts) = (Vec::new(), Vec::new());
    for case in cases {
        vocabulary(&case.object["status"], &mut names, &mut texts);
        vocabulary(&case.object["spec"], &mut names, &mut texts);
    }
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        select(vec![i64::MIN, -1, 0, 1, 2, 3, i64::MAX]).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<String>().prop_map(Value::from),
        select(texts).prop_map(Value::from),
    ];
    let name = prop_oneof![9 => select(names), 1 => any::<String>()].boxed();
    leaf.prop_recursive(4, 48, 6, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((name.clone(), inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn any_status_of_any_kind_gives_one_harmless_line_and_is_not_ready_while_behind() {
    let cases = cases::written();
    let behind = select(vec![json!(1), json!("1"), json!(0), json!(-1)]);
    proptest!(ProptestConfig::with_cases(48), |(status in any_json(&cases), spec in any_json(&cases), behind in behind)| {
        for case in &cases {
            let mut replaced = case.object.clone();
            (replaced["status"], replaced["spec"]) = (status.clone(), spec.clone());
            let mut merged = case.object.clone();
            if let (Some(own), Some(other)) = (merged["status"].as_object_mut(), status.as_object()) {
                own.extend(other.clone());
            }
            for mut object in [replaced, merged] {
                let message = standard(&object, NOW).message;
                prop_assert!((1..=limits::MESSAGE_BYTES).contains(&message.len()) && !message.contains(char::is_control));
                if object["status"].is_object() {
                    object["metadata"]["generation"] = 2.into();
                    object["status"]["observedGeneration"] = behind.clone();
                    prop_assert_eq!(standard(&object, NOW).verdict, Verdict::Progressing, "{}", object);
                }
            }
        }
    });
}
