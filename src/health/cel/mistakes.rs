//! Finds what is wrong with an expression for every object: unknown names, and literals that cannot be read.

use std::sync::Arc;

use cel::{
    Context, Env, ExecutionError, Program,
    common::ast::{CallExpr, Expr, IdedExpr, LiteralValue, operators},
};
use serde::{Deserialize, Serialize};

use super::{ENV, captures::children, compile, re2};

/// Methods that are often misspelt.
const METHODS: &str =
    "startsWith endsWith contains matches size exists all filter orValue hasValue lowerAscii upperAscii";
const COMMON_FIELDS: &str = "apiVersion kind metadata spec status data";
/// The other top-level fields of Kubernetes' own kinds.
const BUILT_IN_FIELDS: &str = "action addressType aggregationRule allowVolumeExpansion allowedTopologies \
    automountServiceAccountToken binaryData capacity count deprecatedCount deprecatedFirstTimestamp \
    deprecatedLastTimestamp deprecatedSource description driverName endpoints eventTime firstTimestamp globalDefault \
    handler imagePullSecrets immutable involvedObject lastTimestamp maximumVolumeSize message mountOptions \
    nodeTopology note overhead parameters ports preemptionPolicy provisioner reason reclaimPolicy regarding related \
    reportingComponent reportingController reportingInstance revision roleRef rules scheduling secrets series source \
    storageClassName subjects subsets template type value volumeBindingMode webhooks";
/// The variables of admission policies, Flux's `readyExpr` and kro.
const FOREIGN_VARIABLES: &str =
    "object oldObject oldSelf request params variables namespaceObject authorizer dep schema";
/// Functions and namespaces that cel-go has elsewhere.
const UNSUPPORTED: &str = "url isURL ip isIP cidr isCIDR format jsonpatch cel regex json random hash authorizer";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CelMistake {
    pub message: String,
    /// False if it stands where `||`, `&&` or `?:` can pass over it.
    pub is_fatal: bool,
    /// True of a name that is no mistake if a custom resource has a top-level field of that name.
    pub may_be_field: bool,
}

pub fn is_known_field(name: &str) -> bool {
    is_among(COMMON_FIELDS, name) || is_among(BUILT_IN_FIELDS, name)
}

fn is_among(words: &str, name: &str) -> bool {
    words.split(' ').any(|word| word == name)
}

/// The first mistake, a certain and fatal one if there is any. `None` for what does not parse.
/// An expression that `must_be_true` gets nothing from an `&&` that passes over the mistake.
pub fn find(source: &str, must_be_true: bool) -> Option<CelMistake> {
    let (program, env) = (compile(source).ok()?, ENV.clone().ok()?);
    let mut search = Search { env, must_be_true, bound: Vec::new(), found: Vec::new() };
    search.visit(&program, true);
    search.found.into_iter().min_by_key(|mistake| (!mistake.is_fatal, mistake.may_be_field))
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
            Expr::Ident(name) if !self.is_variable(name) => self.unknown_variable(name, is_fatal),
            Expr::Struct(it) => {
                self.refuse(format!("a message such as {}{{}} is not supported", it.type_name), is_fatal);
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

    fn refuse(&mut self, message: String, is_fatal: bool) {
        self.found.push(CelMistake { message, is_fatal, may_be_field: false });
    }

    fn unknown_variable(&mut self, name: &str, is_fatal: bool) {
        let name = name.trim_start_matches('.');
        if is_among(FOREIGN_VARIABLES, name) {
            return self.refuse(format!("{name} is no variable here: the object is self"), is_fatal);
        }
        let is_misspelt = COMMON_FIELDS.split(' ').any(|field| strsim::damerau_levenshtein(field, name) == 1);
        // A short name is a macro's variable, used outside of it.
        let may_be_field = name.starts_with(char::is_lowercase) && name.len() > 2 && !is_misspelt;
        let message = if may_be_field {
            format!("{name} is no variable unless the object has that field: write '{name}' for text, or self.{name}")
        } else {
            not_a_variable(name)
        };
        self.found.push(CelMistake { message, is_fatal, may_be_field });
    }

    /// What is wrong with the call itself, whatever its arguments give.
    fn bad_call(&self, call: &CallExpr) -> Option<String> {
        let name = call.func_name.as_str();
        let is_comparison = [operators::EQUALS, operators::NOT_EQUALS].contains(&name);
        let is_ordering =
            [operators::LESS, operators::LESS_EQUALS, operators::GREATER, operators::GREATER_EQUALS].contains(&name);
        let is_opaque =
            |node: &IdedExpr| matches!(&node.expr, Expr::Call(it) if is_among("quantity semver", &it.func_name));
        let is_literal = |node: &IdedExpr| matches!(node.expr, Expr::Literal(_));
        let is_constant = |node: &IdedExpr| match &node.expr {
            Expr::Call(adapter) if adapter.func_name.starts_with('@') => adapter.args.iter().all(is_literal),
            _ => is_literal(node),
        };
        match (name, &call.args[..]) {
            ("@matches", [_, pattern]) | ("find" | "findAll", [pattern, ..]) => {
                let Expr::Literal(LiteralValue::String(pattern)) = &pattern.expr else { return None };
                re2::compile(pattern.inner()).err()
            }
            ("timestamp" | "duration" | "quantity" | "semver", arguments) if arguments.iter().all(is_constant) => {
                let node = IdedExpr { id: 0, expr: Expr::Call(call.clone()) };
                Context::with_env(self.env.clone()).resolve(&node).err().map(|error| super::explain(&error))
            }
            (_, both)
                if both.iter().any(is_opaque) && (is_ordering || (is_comparison && both.iter().any(is_literal))) =>
            {
                Some("compare a quantity or a semver with another, by ==, isLessThan or isGreaterThan".into())
            }
            // As in `status.phase == active`.
            (_, [left, IdedExpr { expr: Expr::Ident(word), .. }]) if is_comparison && !is_literal(left) => {
                (!self.is_variable(word)).then(|| not_a_variable(word))
            }
            _ => None,
        }
    }

    fn call(&mut self, call: &'a CallExpr, is_fatal: bool) {
        let name = call.func_name.as_str();
        if let Some(message) = self.bad_call(call) {
            self.refuse(message, is_fatal);
        }
        let qualified =
            call.target.as_deref().map_or(Some(name.to_owned()), |it| Some(format!("{}.{name}", dotted(it)?)));
        let is_unsupported = |it: &String| {
            let root = it.split('.').next().unwrap_or_default();
            is_among(UNSUPPORTED, root) && !self.bound.contains(&root)
        };
        if let Some(qualified) = qualified.filter(is_unsupported) {
            return self.refuse(format!("{qualified} is not supported"), is_fatal);
        }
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
            call.target.iter().for_each(|receiver| self.visit(receiver, is_fatal));
            let probe = format!("{}{name}()", if call.target.is_some() { "''." } else { "" });
            if name.starts_with(|first: char| first.is_ascii_alphabetic()) && !self.knows(&probe) {
                self.refuse(self.unknown_function(call), is_fatal);
            }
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
        ["self", "gate"].contains(&name) || is_known_field(name) || self.bound.contains(&name) || self.knows(name)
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

fn not_a_variable(name: &str) -> String {
    format!("{name} is no variable: write '{name}' for text, or self.{name} for a field of the object")
}

/// `a.b.c`, if the node is only that.
fn dotted(node: &IdedExpr) -> Option<String> {
    match &node.expr {
        Expr::Ident(name) => Some(name.clone()),
        Expr::Select(select) if !select.test => Some(format!("{}.{}", dotted(&select.operand)?, select.field)),
        _ => None,
    }
}
