//! Shapes a module so that the text which naga writes for it suits a C++ compiler.

use crate::old::failure::Result;
use crate::old::passes::{analyze, functions_mut, operands};
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    AtomicFunction, Block, Expression, Function, Handle, Module, ScalarKind, Span, Statement, Type,
    TypeInner, UniqueArena, VectorSize,
};

pub const ENTRY: &str = "entry";
/// clang refuses brackets that are nested 256 deep, and naga opens up to four for each operator.
const DEEPEST_EXPRESSION: u32 = 12;

/// naga adds `_` to a name that ends in a digit, so these end in a letter.
pub fn type_name(ty: Handle<Type>) -> String {
    format!("Type{}x", ty.index())
}

/// The user's names could be macros, swizzles or names in the library.
pub fn replace_names(module: &mut Module) {
    let types: Vec<_> = module.types.iter().map(|(handle, ty)| (handle, ty.clone())).collect();
    for (handle, mut ty) in types {
        if let TypeInner::Struct { members, .. } = &mut ty.inner {
            // naga knows its own structs by their members' names.
            if !module.special_types.predeclared_types.values().any(|own| *own == handle) {
                members.iter_mut().for_each(|member| member.name = None);
            }
        }
        if ty.name.is_some()
            || matches!(ty.inner, TypeInner::Struct { .. } | TypeInner::Array { .. })
        {
            ty.name = Some(type_name(handle));
            module.types.replace(handle, ty);
        }
    }
    for (_, constant) in module.constants.iter_mut() {
        // One without a name is written out where it is used, which is right for all but tables.
        let is_table = module.types[constant.ty].inner.scalar().is_none();
        constant.name = is_table.then(|| "table".into());
    }
    module.global_variables.iter_mut().for_each(|(_, variable)| variable.name = None);
    for function in functions_mut(module) {
        function.arguments.iter_mut().for_each(|argument| argument.name = None);
        function.local_variables.iter_mut().for_each(|(_, local)| local.name = None);
    }
    module.entry_points[0].name = ENTRY.into();
}

/// Gives a variable to each value that is deep in an expression, or whose type C++ would change:
/// a 16-bit integer is promoted, and a struct's `vec3` may be packed.
pub fn split_expressions(module: &mut Module, info: &ModuleInfo) {
    for (handle, function) in module.functions.iter_mut() {
        split_function(function, &info[handle], &module.types);
    }
    split_function(&mut module.entry_points[0].function, info.get_entry_point(0), &module.types);
}

fn split_function(function: &mut Function, info: &FunctionInfo, types: &UniqueArena<Type>) {
    let mut depths: Vec<u32> = Vec::new();
    for (handle, expression) in function.expressions.iter_mut() {
        let ty = info[handle].ty.inner_with(types);
        let promoted = ty.scalar_width() == Some(2) && ty.scalar_kind() != Some(ScalarKind::Float);
        let packed = matches!(expression, Expression::AccessIndex { .. })
            && matches!(ty, TypeInner::Vector { size: VectorSize::Tri, .. });
        let below = operands::of_expression(expression).into_iter();
        let depth = below.map(|operand| depths[operand.index()] + 1).max().unwrap_or(0);
        let named = depth >= DEEPEST_EXPRESSION || (depth > 0 && (promoted || packed));
        if named {
            function.named_expressions.insert(handle, "value".into());
        }
        depths.push(if named { 0 } else { depth });
    }
}

pub fn simplify_statements(module: &mut Module) -> Result<()> {
    let info = analyze(module)?;
    let Module { types, functions, entry_points, .. } = module;
    let functions = functions.iter_mut().map(|(handle, function)| (function, &info[handle]));
    for (function, info) in
        functions.chain([(&mut entry_points[0].function, info.get_entry_point(0))])
    {
        operands::for_each_statement(&mut function.body, &mut |statement| match statement {
            Statement::Loop { body, continuing, break_if } => {
                inline_continuing(body, continuing, break_if)
            }
            // Without a result, naga has only the 64-bit atomics that Metal has.
            Statement::Atomic { fun, value, result: result @ None, .. } => {
                let inner = info[*value].ty.inner_with(types).clone();
                if !matches!(fun, AtomicFunction::Exchange { .. })
                    && inner.scalar_width() == Some(8)
                {
                    let ty = types.insert(Type { name: None, inner }, Span::UNDEFINED);
                    let old = Expression::AtomicResult { ty, comparison: false };
                    *result = Some(function.expressions.append(old, Span::UNDEFINED));
                }
            }
            _ => {}
        });
    }
    Ok(())
}

/// naga runs a loop's continuing block at the top, behind a flag, which hides the trip count from
/// compilers. Without a `continue` it can simply follow the body.
fn inline_continuing(
    body: &mut Block,
    continuing: &mut Block,
    break_if: &mut Option<Handle<Expression>>,
) {
    if let Some(Statement::Continue) = body.last() {
        body.cull(body.len() - 1..);
    }
    if continues(body) || body.last().is_some_and(Statement::is_terminator) {
        return;
    }
    body.append(continuing);
    if let Some(condition) = break_if.take() {
        let accept = Block::from_vec(vec![Statement::Break]);
        body.push(Statement::If { condition, accept, reject: Block::new() }, Span::UNDEFINED);
    }
}

fn continues(block: &mut Block) -> bool {
    block.iter_mut().any(|statement| match statement {
        Statement::Continue => true,
        Statement::Loop { .. } => false,
        other => operands::blocks(other).into_iter().any(continues),
    })
}
