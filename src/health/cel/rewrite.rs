//! Rewrites a syntax tree where the crate would not evaluate it as cel-go does.
//!
//! The crate's own functions cannot be replaced, so a call is renamed, or its argument goes through a function of
//! `adapters` first. Their names start with `@`, which no expression can spell.

use std::mem::take;

use cel::common::ast::{
    CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedEntryExpr, IdedExpr, ListExpr, LiteralValue, MapEntryExpr,
    MapExpr, SelectExpr, operators,
};

const TIME_GETTERS: [&str; 8] =
    ["getFullYear", "getMonth", "getDayOfYear", "getDayOfMonth", "getDate", "getDayOfWeek", "getHours", "getMinutes"];

pub fn rewrite(node: &mut IdedExpr) {
    children(node).into_iter().for_each(rewrite);
    match &mut node.expr {
        Expr::Select(it) if is_optional(&it.operand) => *node = select_optional(it),
        Expr::Select(it) if it.test && !matches!(&it.operand.expr, Expr::Ident(name) if name == "gate") => {
            adapt(&mut it.operand, "@fields");
        }
        Expr::Call(it) => match (it.func_name.as_str(), it.target.as_deref_mut(), &mut it.args[..]) {
            ("matches", Some(text), [pattern]) | ("matches", None, [text, pattern]) => {
                *node = call("@matches", [take(text), take(pattern)]);
            }
            (name @ ("string" | "timestamp" | "duration"), None, [value]) => adapt(value, &format!("@{name}")),
            (operators::OPT_SELECT | operators::OPT_INDEX, None, [value, key]) => {
                if matches!(key.expr, Expr::Literal(LiteralValue::String(_))) {
                    adapt(value, "@notList");
                }
            }
            // The alternative is evaluated only if it is needed.
            (name @ ("or" | "orValue"), Some(first), [alternative]) => {
                let variable = format!("@{name}");
                let kept = if name == "or" { ident(&variable) } else { method(ident(&variable), "value") };
                let choice =
                    call(operators::CONDITIONAL, [method(ident(&variable), "hasValue"), kept, take(alternative)]);
                *node = bind(&variable, call("@optional", [take(first)]), choice);
            }
            (name, Some(time), []) if TIME_GETTERS.contains(&name) => adapt(time, "@utc"),
            (name, Some(range), [key, value, body @ ..]) => {
                if let (Expr::Ident(key), Expr::Ident(value)) = (&key.expr, &value.expr)
                    && key != value
                    && let Some(expanded) = two_variable_macro(name, range, [key, value], body)
                {
                    *node = expanded;
                }
            }
            _ => {}
        },
        _ => {}
    }
}

fn children(node: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    fn operands(entry: &mut IdedEntryExpr) -> Vec<&mut IdedExpr> {
        if let EntryExpr::MapEntry(it) = &mut entry.expr { vec![&mut it.key, &mut it.value] } else { Vec::new() }
    }
    match &mut node.expr {
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(it) => vec![&mut it.iter_range, &mut it.accu_init, &mut it.loop_step, &mut it.result],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => map.entries.iter_mut().flat_map(operands).collect(),
        _ => Vec::new(),
    }
}

fn is_optional(node: &IdedExpr) -> bool {
    let Expr::Call(call) = &node.expr else {
        return matches!(&node.expr, Expr::Comprehension(it) if it.accu_var == "@or");
    };
    [operators::OPT_SELECT, operators::OPT_INDEX].contains(&call.func_name.as_str())
        || (call.func_name == operators::INDEX && call.args.first().is_some_and(is_optional))
}

/// `a.?b.c` is `a.?b.?c`, also where `b` is null.
fn select_optional(select: &mut SelectExpr) -> IdedExpr {
    let field = literal(LiteralValue::String(take(&mut select.field).into()));
    let value = call(operators::OPT_SELECT, [call("@notList", [take(&mut *select.operand)]), field]);
    if select.test { method(value, "hasValue") } else { value }
}

/// The crate's loops have one variable, so this loops over pairs and names their two halves.
fn two_variable_macro(name: &str, range: &IdedExpr, [key, value]: [&str; 2], body: &[IdedExpr]) -> Option<IdedExpr> {
    let result = || ident("@result");
    let half = |index: i64| call(operators::INDEX, [ident("@pair"), literal(LiteralValue::Int(index.into()))]);
    let named = |body: &IdedExpr| bind(key, half(0), bind(value, half(1), body.clone()));
    let fold = |accu_init, loop_cond, loop_step| {
        let (iter_range, iter_var, accu_var) = (call("@pairs", [range.clone()]), "@pair".into(), "@result".into());
        let (iter_var2, result) = (None, result());
        let it =
            ComprehensionExpr { iter_range, iter_var, iter_var2, accu_var, accu_init, loop_cond, loop_step, result };
        node(Expr::Comprehension(it.into()))
    };
    let collect = |filter: &[IdedExpr], item: &IdedExpr| {
        let append = call(operators::ADD, [result(), list(vec![named(item)])]);
        let filter = filter.first().map_or(boolean(true), named);
        fold(list(Vec::new()), boolean(true), call(operators::CONDITIONAL, [filter, append, result()]))
    };
    let is_open = |state| call(operators::NOT_STRICTLY_FALSE, [state]);
    Some(match (name, body) {
        ("all", [test]) => {
            fold(boolean(true), is_open(result()), call(operators::LOGICAL_AND, [result(), named(test)]))
        }
        ("exists", [test]) => {
            let is_open = is_open(call(operators::LOGICAL_NOT, [result()]));
            fold(boolean(false), is_open, call(operators::LOGICAL_OR, [result(), named(test)]))
        }
        ("existsOne" | "exists_one", [_]) => {
            call(operators::EQUALS, [collect(body, &boolean(true)), list(vec![boolean(true)])])
        }
        ("transformList", [filter @ .., item]) if filter.len() < 2 => collect(filter, item),
        ("transformMapEntry", [filter @ .., item]) if filter.len() < 2 => call("@merge", [collect(filter, item)]),
        ("transformMap", [filter @ .., item]) if filter.len() < 2 => {
            let expr = EntryExpr::MapEntry(MapEntryExpr { key: ident(key), value: item.clone(), optional: false });
            call(
                "@merge",
                [collect(filter, &node(Expr::Map(MapExpr { entries: vec![IdedEntryExpr { id: 0, expr }] })))],
            )
        }
        _ => return None,
    })
}

/// A loop over nothing, whose accumulator is the variable.
fn bind(name: &str, value: IdedExpr, result: IdedExpr) -> IdedExpr {
    node(Expr::Comprehension(Box::new(ComprehensionExpr {
        iter_range: list(Vec::new()),
        iter_var: "@unused".into(),
        iter_var2: None,
        accu_var: name.into(),
        accu_init: value,
        loop_cond: boolean(false),
        loop_step: boolean(false),
        result,
    })))
}

fn adapt(value: &mut IdedExpr, adapter: &str) {
    *value = call(adapter, [take(value)]);
}

fn node(expr: Expr) -> IdedExpr {
    IdedExpr { id: 0, expr }
}

fn call<const N: usize>(name: &str, args: [IdedExpr; N]) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target: None, args: args.into() }))
}

fn method(receiver: IdedExpr, name: &str) -> IdedExpr {
    node(Expr::Call(CallExpr { func_name: name.into(), target: Some(receiver.into()), args: Vec::new() }))
}

fn ident(name: &str) -> IdedExpr {
    node(Expr::Ident(name.into()))
}

fn list(items: Vec<IdedExpr>) -> IdedExpr {
    node(Expr::List(ListExpr::new(items)))
}

fn literal(value: LiteralValue) -> IdedExpr {
    node(Expr::Literal(value))
}

fn boolean(value: bool) -> IdedExpr {
    literal(LiteralValue::Boolean(value.into()))
}
