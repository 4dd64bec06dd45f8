//! The functions that `rewrite` puts into an expression.

use std::collections::HashMap;

use cel::{
    DeclarationError, Env, ExecutionError, Value,
    common::{
        types::{CelOptional, DOUBLE_TYPE, DYN_TYPE, Kind, LIST_TYPE, STRING_TYPE, TIMESTAMP_TYPE},
        value::{CowVal, Val},
    },
    objects::Map,
};
use chrono::{DateTime, FixedOffset, TimeDelta};

use super::{
    library::{CelResult, function, items, text},
    re2,
    value::type_name,
};

pub fn add(env: &mut Env) -> Result<(), DeclarationError> {
    function!(env, "@matches"(DYN_TYPE, DYN_TYPE) => |it| Ok(re2::compile(text(&it[1])?)?.is_match(text(&it[0])?).into()));
    function!(env, "@pairs"(DYN_TYPE) => pairs);
    function!(env, "@merge"(LIST_TYPE) => merge);
    function!(env, "@duration"(STRING_TYPE) => |it| duration(text(&it[0])?).ok_or("write a duration such as 1h30m".into()));
    function!(env, "@timestamp"(STRING_TYPE) => timestamp);
    function!(env, "@string"(DOUBLE_TYPE) => |it| Ok(as_go_prints(&it[0])));
    function!(env, "@string"(TIMESTAMP_TYPE) => |it| Ok(as_go_prints(&it[0])));
    function!(env, "@utc"(TIMESTAMP_TYPE) => |it| Ok(in_utc(&it[0])));
    // The first overload that fits is called, so these leave every other type as it is.
    for name in ["@duration", "@timestamp", "@string", "@utc"] {
        env.add_overload(name, name, vec![DYN_TYPE], |mut it| Ok(it.remove(0)))?;
    }
    // These take whole objects, so they do not convert their argument.
    env.add_overload("@fields", "@fields", vec![DYN_TYPE], fields)?;
    env.add_overload("@notList", "@notList", vec![DYN_TYPE], not_list)?;
    env.add_overload("@optional", "@optional", vec![DYN_TYPE], optional)
}

/// `has(a.b)` is false, and no error, where `a` is null or a scalar.
fn fields<'b, 'v>(mut values: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    if matches!(values[0].get_type().kind(), Kind::Map | Kind::List | Kind::Opaque) {
        return Ok(values.remove(0));
    }
    Ok(Box::<dyn Val>::try_from(Value::Map(Map { map: HashMap::new().into() }))?.into())
}

/// `a.?b` is an error where `a` is a list.
fn not_list<'b, 'v>(mut values: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let inner = values[0].downcast_ref::<CelOptional>().and_then(CelOptional::inner);
    if inner.unwrap_or(values[0].as_ref()).get_type().kind() == Kind::List {
        return Err(ExecutionError::UnexpectedType { got: "list".into(), want: "map".into() });
    }
    Ok(values.remove(0))
}

/// `orValue` takes a plain value as one that is there.
#[expect(clippy::unnecessary_wraps, reason = "the signature of an overload")]
fn optional<'b, 'v>(mut values: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = values.remove(0);
    let is_optional = value.downcast_ref::<CelOptional>().is_some();
    Ok(if is_optional { value } else { CowVal::owned(CelOptional::of(value.into_owned())) })
}

/// Each index or key with its value.
fn pairs(values: &[Value]) -> CelResult {
    let pair = |key: Value, value: &Value| Value::from(vec![key, value.clone()]);
    let pairs: Vec<_> = match &values[0] {
        Value::List(items) => items.iter().zip(0..).map(|(item, index)| pair(Value::Int(index), item)).collect(),
        Value::Map(map) => map.map.iter().map(|(key, value)| pair(key.into(), value)).collect(),
        other => return Err(format!("cannot loop over {}", type_name(other))),
    };
    Ok(pairs.into())
}

fn merge(values: &[Value]) -> CelResult {
    let mut merged = HashMap::new();
    for item in items(&values[0]) {
        let Value::Map(entries) = item else { return Err("transformMapEntry must give a map for each item".into()) };
        if entries.map.iter().any(|(key, value)| merged.insert(key.clone(), value.clone()).is_some()) {
            return Err("transformMapEntry gives a key twice".into());
        }
    }
    Ok(Value::Map(Map { map: merged.into() }))
}

/// Go's `ParseDuration`. The crate stops in silence at what it cannot read, and takes `1h30` for an hour.
fn duration(text: &str) -> Option<Value> {
    let is_numeric = |it: char| it.is_ascii_digit() || it == '.';
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (mut rest, mut total) = (if unsigned == "0" { "0s" } else { unsigned }, 0_i128);
    loop {
        let (number, tail) = rest.split_at(rest.find(|it| !is_numeric(it))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let nanos = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(nanos)?;
        total = total.checked_add(scaled / 10_i128.checked_pow(fraction.len().try_into().ok()?)?)?;
        rest = tail;
        if rest.is_empty() {
            let total = if text.starts_with('-') { -total } else { total };
            return Some(Value::Duration(TimeDelta::nanoseconds(total.try_into().ok()?)));
        }
    }
}

/// The crate also reads a space, lower case and a leap second.
fn timestamp(values: &[Value]) -> CelResult {
    let text = text(&values[0])?;
    let is_strict = text.get(10..11) == Some("T") && text.get(17..19) != Some("60") && !text.ends_with('z');
    is_strict.then(|| values[0].clone()).ok_or("write a time such as 2030-01-31T12:00:00Z".into())
}

fn in_utc(value: &Value) -> Value {
    if let Value::Timestamp(time) = value { Value::Timestamp(time.to_utc().fixed_offset()) } else { value.clone() }
}

fn as_go_prints(value: &Value) -> Value {
    match value {
        Value::Float(number) => double_text(*number).into(),
        Value::Timestamp(time) => time_text(time).into(),
        other => other.clone(),
    }
}

/// Go's `%g`.
fn double_text(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        None if number.is_infinite() => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
        _ => number.to_string(),
    }
}

/// With the offset that it was written with.
fn time_text(time: &DateTime<FixedOffset>) -> String {
    let local = time.format("%Y-%m-%dT%H:%M:%S%.9f").to_string();
    let offset = time.offset().to_string().replace("+00:00", "Z");
    format!("{}{offset}", local.trim_end_matches('0').trim_end_matches('.'))
}
