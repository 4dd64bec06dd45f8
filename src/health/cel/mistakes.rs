//! Finds the names in an expression that are undefined for every object.

use std::sync::Arc;

use cel::{
    Context, Env, ExecutionError, Program,
    common::ast::{CallExpr, Expr, IdedExpr, operators},
};
use serde::{Deserialize, Serialize};

use super::{ENV, SHORTHANDS, captures::children, compile};

/// Methods that are often misspelt.
const METHODS: &str =
    "startsWith endsWith contains matches size exists all filter orValue hasValue lowerAscii upperAscii";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CelMistake {
    pub message: String,
    /// False if it stands where `||`, `&&` or `?:` can pass over it.
    pub is_fatal: bool,
}

/// The first unknown variable or function, a fatal one if there is any. `None` for what does not parse.
/// An expression that `must_be_true` gets nothing from an `&&` that passes over the mistake.
pub fn find(source: &str, must_be_true: bool) -> Option<CelMistake> {
    let (program, env) = (compile(source).ok()?, ENV.clone().ok()?);
    let mut search = Search { env, must_be_true, bound: Vec::new(), found: Vec::new() };
    search.visit(program.expression(), true);
    search.found.into_iter().min_by_key(|mistake| !mistake.is_fatal)
}

struct Search<'a> {
    env: Arc<Env>,
    /// Of the node that is being visited.
    must_be_true: bool,
    /// The variables of the macros around the node.
    bound: Vec<&'a str>,
    found: Vec<CelMistake>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, node: &'a IdedExpr, is_fatal: bool) {
        match &node.expr {
            Expr::Ident(name) if !self.is_variable(name) => {
                let message =
                    format!("{name} is no variable: write '{name}' for text, or self.{name} for a field of the object");
                self.found.push(CelMistake { message, is_fatal });
            }
            // A type such as google.protobuf.Timestamp.
            Expr::Select(_) if self.is_qualified_name(node) => {}
            Expr::Call(call) => self.call(call, is_fatal),
            Expr::Comprehension(it) => {
                self.visit(&it.iter_range, is_fatal);
                self.visit(&it.accu_init, is_fatal);
                let outer = self.bound.len();
                self.bound.extend([&it.iter_var, &it.accu_var].into_iter().chain(&it.iter_var2).map(String::as_str));
                for part in [&it.loop_cond, &it.loop_step, &it.result] {
                    self.visit(part, is_fatal);
                }
                self.bound.truncate(outer);
            }
            _ => children(node).into_iter().for_each(|child| self.visit(child, is_fatal)),
        }
    }

    fn call(&mut self, call: &'a CallExpr, is_fatal: bool) {
        let name = call.func_name.as_str();
        let is_accumulator = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name.starts_with('@'));
        // Macros such as `exists` are built from these operators.
        let (is_macro, is_and, outer) =
            (call.args.iter().any(is_accumulator), name == operators::LOGICAL_AND, self.must_be_true);
        let can_skip =
            !is_macro && ([operators::LOGICAL_OR, operators::CONDITIONAL].contains(&name) || (is_and && !outer));
        self.must_be_true &= is_macro || is_and;
        // A function such as `sets.contains` has a receiver that is no value.
        let prefix = call.target.as_deref().and_then(dotted).filter(|prefix| self.knows(&format!("{prefix}.{name}()")));
        if prefix.is_none() {
            let probe = format!("{}{name}()", if call.target.is_some() { "''." } else { "" });
            if name.starts_with(|first: char| first.is_ascii_alphabetic()) && !self.knows(&probe) {
                self.found.push(CelMistake { message: self.unknown_function(call), is_fatal });
            }
            call.target.iter().for_each(|receiver| self.visit(receiver, is_fatal));
        }
        call.args.iter().for_each(|argument| self.visit(argument, is_fatal && !can_skip));
        self.must_be_true = outer;
    }

    fn unknown_function(&self, CallExpr { func_name: name, target, .. }: &CallExpr) -> String {
        let is_near = |method: &&str| strsim::damerau_levenshtein(&method.to_lowercase(), &name.to_lowercase()) <= 1;
        let advice = match METHODS.split(' ').find(|method| is_near(method) && *method != name.as_str()) {
            Some(meant) => format!(": did you mean {meant}?"),
            None if target.is_none() && self.knows(&format!("''.{name}()")) => format!(": write VALUE.{name}(...)"),
            None if ["len", "length"].contains(&name.as_str()) => ": did you mean size?".into(),
            None => String::new(),
        };
        format!("there is no function {name} that is called this way{advice}")
    }

    fn is_variable(&self, name: &str) -> bool {
        let name = name.trim_start_matches('.');
        ["self", "gate"].contains(&name) || SHORTHANDS.contains(&name) || self.bound.contains(&name) || self.knows(name)
    }

    fn is_qualified_name(&self, node: &IdedExpr) -> bool {
        dotted(node).is_some_and(|name| name.starts_with("google.") && self.knows(&name))
    }

    /// The crate does not list its names, so they are tried.
    fn knows(&self, probe: &str) -> bool {
        let run = |program: Program| program.execute(&Context::with_env(self.env.clone()));
        !matches!(self.env.compile(probe).map(run), Ok(Err(ExecutionError::UndeclaredReference(_))))
    }
}

/// `a.b.c`, if the node is only that.
fn dotted(node: &IdedExpr) -> Option<String> {
    match &node.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) if !select.test => Some(format!("{}.{}", dotted(&select.operand)?, select.field)),
        _ => None,
    }
}
