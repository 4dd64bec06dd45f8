//! The functions that expressions may call: the crate's extensions, and Kubernetes' for lists, sets and patterns.

use std::cmp::Ordering;

use cel::{
    DeclarationError, Env, ExecutionError, Value,
    common::{
        types::{DYN_TYPE, INT_TYPE, LIST_TYPE, STRING_TYPE},
        value::{CowVal, Val},
    },
    extensions,
    objects::OptionalValue,
};
use regex::Regex;

type CelResult = Result<Value, String>;

pub fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    for extension in [extensions::strings, extensions::lists, extensions::math, extensions::encoders] {
        env.add_extension(extension)?;
    }
    // An overload is a plain function pointer, so its name cannot be captured and is spliced in instead.
    macro_rules! method {
        ($receiver:ident . $name:literal ($($argument:ident),*) => $body:expr) => {
            let id = concat!(stringify!($receiver), $name, $(stringify!($argument)),*);
            env.add_member_overload($name, id, $receiver, vec![$($argument),*], |values| call($name, &values, $body))?;
        };
    }
    macro_rules! of_two_sets {
        ($name:literal => $body:expr) => {
            env.add_overload($name, $name, vec![LIST_TYPE, LIST_TYPE], |values| {
                call($name, &values, |sets| Ok(Value::Bool($body(items(&sets[0]), items(&sets[1])))))
            })?;
        };
    }
    method!(LIST_TYPE."isSorted"() => is_sorted);
    method!(LIST_TYPE."sum"() => sum);
    method!(LIST_TYPE."min"() => |values| extreme(values, Ordering::Less));
    method!(LIST_TYPE."max"() => |values| extreme(values, Ordering::Greater));
    method!(LIST_TYPE."first"() => |values| Ok(optional(items(&values[0]).first())));
    method!(LIST_TYPE."last"() => |values| Ok(optional(items(&values[0]).last())));
    method!(LIST_TYPE."indexOf"(DYN_TYPE) => |values| Ok(positions(values).next().unwrap_or(-1).into()));
    method!(LIST_TYPE."lastIndexOf"(DYN_TYPE) => |values| Ok(positions(values).last().unwrap_or(-1).into()));
    method!(STRING_TYPE."find"(STRING_TYPE) => |values| Ok(matches(values, 1)?.pop().unwrap_or_else(|| "".into())));
    method!(STRING_TYPE."findAll"(STRING_TYPE) => find_all);
    method!(STRING_TYPE."findAll"(STRING_TYPE, INT_TYPE) => find_all);
    of_two_sets!("sets.contains" => contains);
    of_two_sets!("sets.equivalent" => |left, right| contains(left, right) && contains(right, left));
    of_two_sets!("sets.intersects" => intersects);
    Ok(env)
}

/// The crate calls an overload only with the number and types of arguments that it declared.
fn call<'b, 'v>(
    name: &str,
    arguments: &[CowVal<'b, 'v>],
    body: fn(&[Value]) -> CelResult,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let values = arguments.iter().map(|argument| Value::try_from(argument.as_ref())).collect::<Result<Vec<_>, _>>()?;
    let result: Box<dyn Val> =
        body(&values).map_err(|error| ExecutionError::function_error(name, error))?.try_into()?;
    Ok(result.into())
}

fn items(list: &Value) -> &[Value] {
    if let Value::List(items) = list { items } else { &[] }
}

fn optional(value: Option<&Value>) -> Value {
    Value::Opaque(std::sync::Arc::new(value.cloned().map_or_else(OptionalValue::none, OptionalValue::of)))
}

fn order(left: &Value, right: &Value) -> Result<Ordering, String> {
    left.partial_cmp(right).ok_or_else(|| "the items cannot be compared".to_owned())
}

fn is_sorted(values: &[Value]) -> CelResult {
    let mut pairs = items(&values[0]).windows(2);
    pairs.try_fold(true, |sorted, pair| Ok(sorted && order(&pair[0], &pair[1])?.is_le())).map(Value::Bool)
}

fn sum(values: &[Value]) -> CelResult {
    let mut items = items(&values[0]).iter().cloned();
    let first = items.next().unwrap_or(Value::Int(0));
    items.try_fold(first, |total, item| total + item).map_err(|_| "the items cannot be added".to_owned())
}

fn extreme(values: &[Value], wanted: Ordering) -> CelResult {
    let (first, rest) = items(&values[0]).split_first().ok_or("the list is empty")?;
    rest.iter().try_fold(first, |best, item| Ok(if order(item, best)? == wanted { item } else { best })).cloned()
}

fn positions(values: &[Value]) -> impl Iterator<Item = i64> {
    items(&values[0]).iter().zip(0..).filter(|(item, _)| **item == values[1]).map(|(_, position)| position)
}

fn find_all(values: &[Value]) -> CelResult {
    let limit = if let Some(Value::Int(limit)) = values.get(2) { usize::try_from(*limit).ok() } else { None };
    Ok(matches(values, limit.unwrap_or(usize::MAX))?.into())
}

fn matches(values: &[Value], limit: usize) -> Result<Vec<Value>, String> {
    let [Value::String(text), Value::String(pattern), ..] = values else { return Err("needs strings".to_owned()) };
    let pattern = Regex::new(pattern).map_err(|error| error.to_string())?;
    Ok(pattern.find_iter(text).take(limit).map(|found| found.as_str().into()).collect())
}

fn contains(whole: &[Value], part: &[Value]) -> bool {
    part.iter().all(|item| whole.contains(item))
}

fn intersects(left: &[Value], right: &[Value]) -> bool {
    left.iter().any(|item| right.contains(item))
}
