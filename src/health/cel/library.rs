//! The functions that expressions may call: the crate's extensions, and Kubernetes' for lists, sets, patterns,
//! quantities and versions.

use std::{cmp::Ordering, sync::Arc};

use cel::{
    DeclarationError, Env, ExecutionError, Value,
    common::{
        types::{BOOL_TYPE, DURATION_TYPE, DYN_TYPE, INT_TYPE, LIST_TYPE, STRING_TYPE},
        value::{CowVal, Val},
    },
    extensions,
    objects::{Opaque, OptionalValue},
};

use super::{adapters, quantity::Quantity, re2, value::type_name, version::Version};

pub type CelResult = Result<Value, String>;

// An overload is a plain function pointer, so its name cannot be captured and is spliced in instead.
macro_rules! function {
    ($env:ident, $name:literal ($($argument:ident),*) => $body:expr) => {
        let id = concat!($name, $(stringify!($argument)),*);
        $env.add_overload($name, id, vec![$($argument),*], |values| super::library::call($name, &values, $body))?;
    };
}
pub(super) use function;

pub fn environment() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.set_error_on_duplicate_map_keys(false);
    for extension in [extensions::strings, extensions::lists, extensions::math, extensions::encoders, adapters::add] {
        env.add_extension(extension)?;
    }
    macro_rules! method {
        ($receiver:ident . $name:literal ($($argument:ident),*) => $body:expr) => {
            let id = concat!(stringify!($receiver), $name, $(stringify!($argument)),*);
            env.add_member_overload($name, id, $receiver, vec![$($argument),*], |values| call($name, &values, $body))?;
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
    function!(env, "int"(DURATION_TYPE) => nanoseconds);
    function!(env, "sets.contains"(LIST_TYPE, LIST_TYPE) => |it| Ok(contains(&it[0], &it[1]).into()));
    function!(env, "sets.equivalent"(LIST_TYPE, LIST_TYPE) => |it| {
        Ok((contains(&it[0], &it[1]) && contains(&it[1], &it[0])).into())
    });
    function!(env, "sets.intersects"(LIST_TYPE, LIST_TYPE) => |it| Ok(intersects(items(&it[0]), items(&it[1])).into()));

    function!(env, "quantity"(STRING_TYPE) => |it| quantity(it).map(opaque));
    function!(env, "isQuantity"(STRING_TYPE) => |it| Ok(quantity(it).is_ok().into()));
    function!(env, "sign"(DYN_TYPE) => sign);
    method!(DYN_TYPE."sign"() => sign);
    method!(DYN_TYPE."isInteger"() => |it| Ok(as_quantity(&it[0])?.as_integer().is_some().into()));
    method!(DYN_TYPE."asInteger"() => |it| Ok(as_quantity(&it[0])?.as_integer().ok_or("it is not an integer")?.into()));
    method!(DYN_TYPE."asApproximateFloat"() => |it| Ok(as_quantity(&it[0])?.as_float().into()));
    method!(DYN_TYPE."add"(DYN_TYPE) => |it| add(it, |same| same));
    method!(DYN_TYPE."sub"(DYN_TYPE) => |it| add(it, Quantity::negated));

    function!(env, "semver"(STRING_TYPE) => |it| version(it).map(opaque));
    function!(env, "semver"(STRING_TYPE, BOOL_TYPE) => |it| version(it).map(opaque));
    function!(env, "isSemver"(STRING_TYPE) => |it| Ok(version(it).is_ok().into()));
    function!(env, "isSemver"(STRING_TYPE, BOOL_TYPE) => |it| Ok(version(it).is_ok().into()));
    method!(DYN_TYPE."major"() => |it| Ok(as_version(&it[0])?.0.major.cast_signed().into()));
    method!(DYN_TYPE."minor"() => |it| Ok(as_version(&it[0])?.0.minor.cast_signed().into()));
    method!(DYN_TYPE."patch"() => |it| Ok(as_version(&it[0])?.0.patch.cast_signed().into()));

    method!(DYN_TYPE."compareTo"(DYN_TYPE) => |it| Ok(Value::Int(compare(it)? as i64)));
    method!(DYN_TYPE."isLessThan"(DYN_TYPE) => |it| Ok(compare(it)?.is_lt().into()));
    method!(DYN_TYPE."isGreaterThan"(DYN_TYPE) => |it| Ok(compare(it)?.is_gt().into()));
    Ok(env)
}

/// The crate calls an overload only with the number and types of arguments that it declared.
pub fn call<'b, 'v>(
    name: &str,
    arguments: &[CowVal<'b, 'v>],
    body: fn(&[Value]) -> CelResult,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let values = arguments.iter().map(|argument| Value::try_from(argument.as_ref())).collect::<Result<Vec<_>, _>>()?;
    let result: Box<dyn Val> = body(&values)
        .map_err(|error| ExecutionError::function_error(name.trim_start_matches('@'), error))?
        .try_into()?;
    Ok(result.into())
}

pub fn items(list: &Value) -> &[Value] {
    if let Value::List(items) = list { items } else { &[] }
}

pub fn text(value: &Value) -> Result<&str, String> {
    if let Value::String(text) = value { Ok(text) } else { Err(format!("needs a string, not {}", type_name(value))) }
}

fn opaque(value: impl Opaque) -> Value {
    Value::Opaque(Arc::new(value))
}

fn optional(value: Option<&Value>) -> Value {
    opaque(value.cloned().map_or_else(OptionalValue::none, OptionalValue::of))
}

fn order(left: &Value, right: &Value) -> Result<Ordering, String> {
    if let (Value::Bytes(left), Value::Bytes(right)) = (left, right) {
        return Ok(left.cmp(right));
    }
    left.partial_cmp(right).ok_or_else(|| "the items cannot be compared".to_owned())
}

fn is_sorted(values: &[Value]) -> CelResult {
    let mut pairs = items(&values[0]).windows(2);
    pairs.try_fold(true, |sorted, pair| Ok(sorted && order(&pair[0], &pair[1])?.is_le())).map(Value::Bool)
}

fn sum(values: &[Value]) -> CelResult {
    let mut items = items(&values[0]).iter().cloned();
    let first = items.next().unwrap_or(Value::Int(0));
    let is_number = matches!(first, Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Duration(_));
    let total = items.try_fold(first, |total, item| total + item).ok();
    total.filter(|_| is_number).ok_or("the items cannot be added".into())
}

fn extreme(values: &[Value], wanted: Ordering) -> CelResult {
    let (first, rest) = items(&values[0]).split_first().ok_or("the list is empty")?;
    order(first, first)?;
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
    let pattern = re2::compile(text(&values[1])?)?;
    Ok(pattern.find_iter(text(&values[0])?).take(limit).map(|found| found.as_str().into()).collect())
}

fn contains(whole: &Value, part: &Value) -> bool {
    items(part).iter().all(|item| items(whole).contains(item))
}

fn intersects(left: &[Value], right: &[Value]) -> bool {
    left.iter().any(|item| right.contains(item))
}

fn nanoseconds(values: &[Value]) -> CelResult {
    let nanos = if let Value::Duration(span) = values[0] { span.num_nanoseconds() } else { None };
    nanos.map(Value::Int).ok_or("the duration is too long".into())
}

fn quantity(values: &[Value]) -> Result<Quantity, String> {
    Quantity::parse(text(&values[0])?).ok_or("write a quantity such as 500m or 2Gi".into())
}

fn version(values: &[Value]) -> Result<Version, String> {
    let version = Version::parse(text(&values[0])?, values.get(1) == Some(&Value::Bool(true)));
    version.ok_or("write a version such as 1.2.3, or semver(VALUE, true) to allow v1.2".into())
}

fn downcast<'a, T: Opaque>(value: &'a Value, wanted: &str) -> Result<&'a T, String> {
    let found = if let Value::Opaque(opaque) = value { opaque.downcast_ref() } else { None };
    found.ok_or_else(|| format!("needs a {wanted}, not {}", type_name(value)))
}

fn as_quantity(value: &Value) -> Result<Quantity, String> {
    downcast(value, "quantity").copied()
}

fn as_version(value: &Value) -> Result<&Version, String> {
    downcast(value, "semver")
}

fn sign(values: &[Value]) -> CelResult {
    Ok(Value::Int(as_quantity(&values[0])?.sign() as i64))
}

fn add(values: &[Value], signed: fn(Quantity) -> Quantity) -> CelResult {
    let other = if let Value::Int(number) = values[1] { number.into() } else { as_quantity(&values[1])? };
    as_quantity(&values[0])?.plus(signed(other)).map(opaque).ok_or("the result is too large".into())
}

fn compare(values: &[Value]) -> Result<Ordering, String> {
    match as_version(&values[0]) {
        Ok(version) => Ok(version.cmp(as_version(&values[1])?)),
        Err(_) => Ok(downcast::<Quantity>(&values[0], "quantity or a semver")?.cmp(&as_quantity(&values[1])?)),
    }
}
