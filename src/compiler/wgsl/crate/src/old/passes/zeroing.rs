//! Zeroes workgroup memory with all the threads of a group, where naga would use only the first.

use super::builder::{Builder, Value};
use crate::old::failure::{Failure, Result};
use naga::proc::IndexableLength;
use naga::{
    AddressSpace, Barrier, BinaryOperator as Op, Binding, BuiltIn, Expression, FunctionArgument,
    Handle, Module, Scalar, Statement, Type, TypeInner,
};

#[derive(Clone, Copy)]
enum Step {
    Member(u32),
    /// Every element of an array of this length.
    Elements(u32),
}

/// The way from a variable to all its values of one plain type.
struct Path {
    steps: Vec<Step>,
    leaf: TypeInner,
}

pub fn zero_group_memory(module: &mut Module) -> Result<()> {
    let mut targets = Vec::new();
    for (handle, variable) in module.global_variables.iter() {
        if variable.space == AddressSpace::WorkGroup {
            let paths = paths(module, variable.ty, &[])?;
            targets.extend(paths.into_iter().map(|path| (handle, path)));
        }
    }
    if targets.is_empty() {
        return Ok(());
    }
    let entry = &mut module.entry_points[0];
    let threads = entry.workgroup_size.into_iter().fold(1, u32::saturating_mul);
    let function = &mut entry.function;
    let mut code =
        Builder::new(&mut module.types, &mut function.expressions, &mut function.local_variables);
    let thread = thread_index(&mut code, &mut function.arguments);
    let ty = code.ty(TypeInner::Scalar(Scalar::U32));
    let counter = code.variable(ty);
    for (variable, path) in targets {
        let variable = code.add(Expression::GlobalVariable(variable));
        let total = values_along(&path.steps);
        code.count(counter, total, threads, |code, first| {
            let number = code.binary(first, Op::Add, thread);
            let end = code.uint(total);
            let inside = code.binary(number, Op::Less, end);
            code.when(inside, |code| zero(code, variable, &path, number));
        });
    }
    code.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
    function.body.splice(0..0, code.block);
    Ok(())
}

fn paths(module: &Module, ty: Handle<Type>, steps: &[Step]) -> Result<Vec<Path>> {
    let below = |ty, step| paths(module, ty, &[steps, &[step]].concat());
    let leaf = match module.types[ty].inner {
        TypeInner::Array { base, size, .. } => {
            return match size.resolve(module.to_ctx()).map_err(Failure::from_error)? {
                IndexableLength::Known(length) => below(base, Step::Elements(length)),
                IndexableLength::Dynamic => Ok(Vec::new()),
            };
        }
        TypeInner::Struct { ref members, .. } => {
            let mut all = Vec::new();
            for (member, position) in members.iter().zip(0..) {
                all.extend(below(member.ty, Step::Member(position))?);
            }
            return Ok(all);
        }
        TypeInner::Atomic(scalar) => TypeInner::Scalar(scalar),
        ref plain => plain.clone(),
    };
    Ok(vec![Path { steps: steps.to_vec(), leaf }])
}

fn values_along(steps: &[Step]) -> u32 {
    steps.iter().map(|step| if let Step::Elements(length) = step { *length } else { 1 }).product()
}

/// Zeroes the value with this number among those on the path.
fn zero(code: &mut Builder, variable: Value, path: &Path, number: Value) {
    let mut base = variable;
    for (position, step) in path.steps.iter().enumerate() {
        base = match *step {
            Step::Member(index) => code.add(Expression::AccessIndex { base, index }),
            Step::Elements(length) => {
                let inner = code.uint(values_along(&path.steps[position + 1..]));
                let length = code.uint(length);
                let index = code.binary(number, Op::Divide, inner);
                let index = code.binary(index, Op::Modulo, length);
                code.add(Expression::Access { base, index })
            }
        };
    }
    let ty = code.ty(path.leaf.clone());
    code.clear(base, ty);
}

/// The entry point's `local_invocation_index`, which is added if it takes none.
fn thread_index(code: &mut Builder, arguments: &mut Vec<FunctionArgument>) -> Value {
    let binding = Some(Binding::BuiltIn(BuiltIn::LocalInvocationIndex));
    for (argument, position) in arguments.iter().zip(0..) {
        if argument.binding == binding {
            return code.add(Expression::FunctionArgument(position));
        }
        if let TypeInner::Struct { members, .. } = &code.types[argument.ty].inner {
            if let Some(index) = members.iter().position(|member| member.binding == binding) {
                let base = code.add(Expression::FunctionArgument(position));
                return code.add(Expression::AccessIndex { base, index: index as u32 });
            }
        }
    }
    let ty = code.ty(TypeInner::Scalar(Scalar::U32));
    arguments.push(FunctionArgument { name: None, ty, binding });
    code.add(Expression::FunctionArgument(arguments.len() as u32 - 1))
}
