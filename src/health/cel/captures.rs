//! Finds out whether an expression depends on what earlier links capture.

use cel::{
    Program,
    common::ast::{EntryExpr, Expr, IdedEntryExpr, IdedExpr},
};

/// True for any use of `gate` but `gate.revision`, since `gate['captured']` and `[gate][0]` reach the captures too.
pub fn reads_captures(program: &Program) -> bool {
    let is_gate = |node: &IdedExpr| matches!(&node.expr, Expr::Ident(name) if name.trim_start_matches('.') == "gate");
    let mut unvisited = vec![program.expression()];
    while let Some(node) = unvisited.pop() {
        match &node.expr {
            _ if is_gate(node) => return true,
            Expr::Select(select) if select.field == "revision" && is_gate(&select.operand) => {}
            Expr::Select(select) => unvisited.push(&select.operand),
            Expr::Call(call) => unvisited.extend(call.target.as_deref().into_iter().chain(&call.args)),
            Expr::Comprehension(it) => {
                unvisited.extend([&it.iter_range, &it.accu_init, &it.loop_cond, &it.loop_step, &it.result]);
            }
            Expr::List(list) => unvisited.extend(&list.elements),
            Expr::Map(map) => unvisited.extend(map.entries.iter().flat_map(operands)),
            Expr::Struct(it) => unvisited.extend(it.entries.iter().flat_map(operands)),
            Expr::Ident(_) | Expr::Literal(_) | Expr::Unspecified => {}
        }
    }
    false
}

fn operands(entry: &IdedEntryExpr) -> Vec<&IdedExpr> {
    match &entry.expr {
        EntryExpr::StructField(field) => vec![&field.value],
        EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
    }
}
