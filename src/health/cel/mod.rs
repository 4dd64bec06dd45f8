//! Evaluates CEL against an object.
//!
//! `Variables` runs expressions with the functions in `library`, and `value` converts their input and results. `seen`
//! quotes the fields that an expression read. `mistakes` and `captures` inspect its syntax tree without running it.
//!
//! An expression must give what cel-go gives, or be refused by `mistakes`. `rewrite` and `adapters` make up for what
//! the cel crate does differently, and `re2` for what the regex crate does.

mod adapters;
mod captures;
mod library;
mod mistakes;
mod quantity;
mod re2;
mod rewrite;
mod seen;
mod value;
mod version;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    sync::{Arc, LazyLock},
};

use cel::{Context, Env, ExecutionError, IdedExpr, Value};
pub use mistakes::{CelMistake, find as find_mistake};
pub use seen::values_read;
use serde_json::{Value as Json, json};

use super::Facts;
use crate::readiness::Finding;

const CACHED_PROGRAMS: usize = 256;

static ENV: LazyLock<Result<Arc<Env>, String>> =
    LazyLock::new(|| library::environment().map(Arc::new).map_err(|error| error.to_string()));

thread_local! {
    /// Parsing costs far more than running, and one expression is run for every member and every change.
    static PROGRAMS: RefCell<HashMap<String, Rc<IdedExpr>>> = RefCell::default();
}

pub fn parse(source: &str) -> Result<(), String> {
    compile(source).map(drop)
}

/// Whether an answer from no more than an object's kind and metadata is also the answer for the whole object.
pub fn reads_only_metadata(source: &str) -> bool {
    compile(source).is_ok_and(|program| {
        // Any other field is an error when it is absent. `type` would be the type of that name.
        let is_body = |name: &&str| ["self", "spec", "status", "data", "type"].contains(&name.trim_start_matches('.'));
        !program.references().variables().iter().any(is_body)
    })
}

fn compile(source: &str) -> Result<Rc<IdedExpr>, String> {
    if let Some(program) = PROGRAMS.with_borrow(|programs| programs.get(source).cloned()) {
        return Ok(program);
    }
    let mut program = ENV.clone()?.parser().parse(source).map_err(|errors| match errors.errors.first() {
        Some(first) if first.pos.0 > 0 => format!("line {}, column {}: {}", first.pos.0, first.pos.1, first.msg),
        Some(first) => first.msg.clone(),
        None => "syntax error".to_owned(),
    })?;
    rewrite::rewrite(&mut program);
    let program = Rc::new(program);
    PROGRAMS.with_borrow_mut(|programs| {
        if programs.len() >= CACHED_PROGRAMS {
            programs.clear();
        }
        programs.insert(source.to_owned(), Rc::clone(&program));
    });
    Ok(program)
}

/// Why an expression gave no answer.
#[derive(Debug, PartialEq, Eq)]
pub enum CelError {
    /// It reads this field, which the object does not have.
    Absent(String),
    Other(String),
}

impl From<String> for CelError {
    fn from(message: String) -> Self {
        Self::Other(message)
    }
}

impl CelError {
    /// `field` is the target's field that has the expression.
    pub(super) fn finding(&self, field: &str) -> Finding {
        match self {
            Self::Absent(path) => {
                Finding::progressing(format!("waiting for {path}, which {field} reads and is not set"))
            }
            Self::Other(message) => Finding::error(field, message),
        }
    }
}

/// The variables of one object. Each is converted when an expression first names it.
pub struct Variables<'a> {
    object: &'a Json,
    facts: &'a Facts,
    context: RefCell<Option<Context<'static, 'static>>>,
    read_captures: Cell<bool>,
}

impl<'a> Variables<'a> {
    pub fn new(object: &'a Json, facts: &'a Facts) -> Self {
        Self { object, facts, context: RefCell::default(), read_captures: Cell::default() }
    }

    /// Whether any expression so far could see `gate.captured`.
    pub fn read_captures(&self) -> bool {
        self.read_captures.get()
    }

    pub fn boolean(&self, source: &str) -> Result<bool, CelError> {
        match self.evaluate(source)? {
            Value::Bool(answer) => Ok(answer),
            other => Err(format!("the result is of type {}, not a boolean", value::type_name(&other)).into()),
        }
    }

    /// The result as a string, which is empty for null and for an empty list or map.
    pub fn text(&self, source: &str) -> Result<String, CelError> {
        Ok(match value::to_json(&self.evaluate(source)?)? {
            Json::String(text) => text,
            Json::Null => String::new(),
            Json::Array(items) if items.is_empty() => String::new(),
            Json::Object(fields) if fields.is_empty() => String::new(),
            other => other.to_string(),
        })
    }

    fn evaluate(&self, source: &str) -> Result<Value, CelError> {
        let (program, env) = (compile(source)?, ENV.clone()?);
        self.read_captures.update(|earlier| earlier || captures::reads_captures(&program));
        let mut context = self.context.borrow_mut();
        let context = context.get_or_insert_with(|| Context::with_env(env));
        for name in program.references().variables() {
            let name = name.trim_start_matches('.');
            if context.get_variable(name).is_none()
                && let Some(value) = self.variable(name)
            {
                context.add_variable_from_value(name, value);
            }
        }
        let absent = |key: &str| CelError::Absent(seen::absent_path(source, key, self.object, self.facts));
        context.resolve(&program).map_err(|error| match &error {
            ExecutionError::NoSuchKey(key) => absent(key),
            ExecutionError::UndeclaredReference(name) if mistakes::is_known_field(name) => absent(name),
            ExecutionError::UndeclaredReference(name) => match find_mistake(source, true) {
                Some(mistake) if !mistake.may_be_field => mistake.message.into(),
                _ => absent(name),
            },
            other => explain(other).into(),
        })
    }

    fn variable(&self, name: &str) -> Option<Value> {
        match (name, &self.object[name]) {
            ("self", _) => Some(value::from_json(self.object)),
            ("gate", _) => Some(value::from_json(&gate_variable(self.facts))),
            // An absent status stays an error: `!has(status.error)` must not pass an object that nothing has seen.
            ("spec" | "data", Json::Null) => Some(value::from_json(&json!({}))),
            ("status", Json::Null) => None,
            _ => self.object.get(name).map(value::from_json),
        }
    }
}

fn gate_variable(facts: &Facts) -> Json {
    json!({"revision": facts.revision, "captured": facts.captured})
}

/// The crate's own messages dump whole values, with maps in an order that differs from run to run.
fn explain(error: &ExecutionError) -> String {
    use value::type_name;
    match error {
        ExecutionError::UndeclaredReference(name) => format!("undeclared reference to '{name}'"),
        ExecutionError::ValuesNotComparable(left, right) => {
            format!("cannot compare {} with {}", type_name(left), type_name(right))
        }
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            format!("cannot apply {operator} to {} and {}", type_name(left), type_name(right))
        }
        ExecutionError::UnsupportedIndex(index, target) => {
            format!("cannot index {} with {}", type_name(target), type_name(index))
        }
        ExecutionError::NotSupportedAsMethod { method, target } => format!("{} has no {method}", type_name(target)),
        ExecutionError::UnsupportedTargetType { target } => format!("unexpected {}", type_name(target)),
        ExecutionError::UnsupportedKeyType(key) => format!("a {} cannot be a key", type_name(key)),
        ExecutionError::IndexOutOfBounds(Value::Int(index)) => format!("index out of bounds: {index}"),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "division by zero".to_owned(),
        other => other.to_string(),
    }
}
