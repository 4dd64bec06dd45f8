//! Finds out whether an expression depends on what earlier links capture.

use cel::common::ast::{EntryExpr, Expr, IdedEntryExpr, IdedExpr};

/// True for any use of `gate` but `gate.revision`, since `gate['captured']` and `[gate][0]` reach the captures too.
pub fn reads_captures(program: &IdedExpr) -> bool {
    let is_gate = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name.trim_start_matches('.') == "gate");
    let mut unvisited = vec![program];
    while let Some(node) = unvisited.pop() {
        match &node.expr {
            _ if is_gate(node) => return true,
            Expr::Select(select) if select.field == "revision" && is_gate(&select.operand) => {}
            _ => unvisited.extend(children(node)),
        }
    }
    false
}

pub(super) fn children(node: &IdedExpr) -> Vec<&IdedExpr> {
    match &node.expr {
        Expr::Select(select) => vec![&select.operand],
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Comprehension(it) => vec![&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => map.entries.iter().flat_map(operands).collect(),
        Expr::Struct(it) => it.entries.iter().flat_map(operands).collect(),
        Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    }
}

fn operands(entry: &IdedEntryExpr) -> Vec<&IdedExpr> {
    match &entry.expr {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
    }
}
