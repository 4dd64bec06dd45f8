//! Runs Argo CD health scripts.
//!
//! A script gets the object as `obj`, the clock from `os`, and the standard library as `prelude.lua` adapts it.

mod os;

use std::{cell::Cell, rc::Rc};

use jiff::Timestamp;
use mlua::{ChunkMode, Function, Lua, LuaOptions, MultiValue, StdLib, Value};
use regex::{Captures, Regex};
use serde_json::Value as Json;

use crate::{
    api::limits,
    readiness::{Finding, Verdict},
    text,
};

const PRELUDE: &str = include_str!("prelude.lua");

pub struct ScriptResult {
    pub finding: Finding,
    /// What the script returned as its status, unless it ended in an error.
    pub status: Option<String>,
    pub read_clock: bool,
}

pub fn parse(source: &str) -> Result<(), String> {
    let lua = Lua::new_with(StdLib::NONE, LuaOptions::default());
    lua.and_then(|lua| compile(&lua, source).map(drop)).map_err(|error| explain(&error))
}

/// Each run has a state of its own, so that nothing passes from one object or gate to the next.
pub fn run(field: &str, source: &str, object: &Json, now: Timestamp) -> ScriptResult {
    let read_clock = Rc::new(Cell::new(false));
    let clock = os::Clock { now, was_read: Rc::clone(&read_clock) };
    let (finding, status) = match execute(source, object, clock) {
        Ok((status, message)) => (finding(field, &status).because(&message), Some(status)),
        Err(error) => (Finding::error(field, &explain(&error)), None),
    };
    ScriptResult { finding, status, read_clock: read_clock.get() }
}

fn finding(field: &str, status: &str) -> Finding {
    let verdict = match status {
        "Healthy" => Verdict::Ready,
        "Degraded" => Verdict::Degraded,
        _ => Verdict::Progressing,
    };
    Finding::new(verdict, format!("{field} returned {}", if status.is_empty() { "no status" } else { status }))
}

/// The script's status and message.
fn execute(source: &str, object: &Json, clock: os::Clock) -> mlua::Result<(String, String)> {
    let lua = Lua::new_with(StdLib::TABLE | StdLib::STRING | StdLib::MATH, LuaOptions::default())?;
    lua.globals().set("os", os::library(&lua, clock)?)?;
    lua.globals().set("obj", from_json(&lua, object)?)?;
    lua.load(PRELUDE).set_name("=library").exec()?;
    match compile(&lua, source)?.call::<MultiValue>(())?.pop_back() {
        None | Some(Value::Nil) => Ok(Default::default()),
        Some(Value::Table(health)) => {
            let field = |name, limit| {
                let value = lua.coerce_string(health.raw_get(name)?)?;
                mlua::Result::Ok(value.map(|value| text::line(&value.to_string_lossy(), limit)).unwrap_or_default())
            };
            Ok((field("status", limits::LABEL_CHARS)?, field("message", limits::MESSAGE_BYTES)?))
        }
        Some(other) => Err(mlua::Error::runtime(format!(
            "the script returned a {}, not a table with a status and a message",
            other.type_name()
        ))),
    }
}

fn compile(lua: &Lua, source: &str) -> mlua::Result<Function> {
    let source = source.trim_start_matches('\u{feff}');
    let load = |source: &str| lua.load(source).set_name("=script").set_mode(ChunkMode::Text).into_function();
    load(source).or_else(|error| {
        // Lua 5.1 reads an unknown escape, such as "\.", as the character alone, where 5.2 refuses it.
        let escapes = Regex::new(r#"\\(?:[abfnrtv\\"'\r\n0-9]|(.))"#).ok();
        let Some(escapes) = escapes.filter(|_| error.to_string().contains("invalid escape")) else { return Err(error) };
        load(
            &escapes.replace_all(source, |found: &Captures| {
                found.get(1).map_or(&found[0], |bare| bare.as_str()).to_owned()
            }),
        )
    })
}

fn from_json(lua: &Lua, json: &Json) -> mlua::Result<Value> {
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => Value::Boolean(*flag),
        Json::Number(number) => number.as_f64().map_or(Value::Nil, Value::Number),
        Json::String(text) => Value::String(lua.create_string(text)?),
        Json::Array(items) => {
            let table = lua.create_table()?;
            items.iter().filter(|item| !item.is_null()).try_for_each(|item| table.raw_push(from_json(lua, item)?))?;
            Value::Table(table)
        }
        Json::Object(fields) => {
            let table = lua.create_table()?;
            fields.iter().try_for_each(|(name, field)| table.raw_set(name.as_str(), from_json(lua, field)?))?;
            Value::Table(table)
        }
    })
}

fn explain(error: &mlua::Error) -> String {
    let message = match error {
        mlua::Error::CallbackError { cause, .. } => return explain(cause),
        mlua::Error::SyntaxError { message, .. } | mlua::Error::RuntimeError(message) => message,
        other => &other.to_string(),
    };
    let message = message.split_once("\nstack traceback:").map_or(message.as_str(), |(message, _)| message);
    // An address would make the message differ from one run to the next.
    if message.starts_with("table: 0x") {
        return "the script raised a table".to_owned();
    }
    let message = text::line(message, limits::MESSAGE_BYTES);
    message.strip_prefix("script:").map_or_else(|| message.clone(), |rest| format!("line {rest}"))
}
