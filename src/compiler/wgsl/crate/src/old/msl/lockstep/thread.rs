//! The built-in values of the thread whose turn it is.

use crate::old::passes::builder::{Builder, Value};
use naga::{BinaryOperator as Op, Binding, BuiltIn, Expression, Handle, Type, TypeInner};
use std::collections::HashMap;

/// The lanes of a SIMD group in the library.
const SUBGROUP_SIZE: u32 = 32;

pub struct Thread {
    position: [Value; 3],
    pub index: Value,
    /// The old function's values that this thread has at hand.
    pub values: HashMap<Value, Value>,
}

impl Thread {
    pub fn at(code: &mut Builder, size: [u32; 3], position: [Value; 3]) -> Self {
        let row = multiply_add(code, position[2], size[1], position[1]);
        let index = multiply_add(code, row, size[0], position[0]);
        Self { position, index, values: HashMap::new() }
    }
}

/// The value of an entry point's argument. Without a thread, only the group's are asked for.
pub fn built_in(
    code: &mut Builder,
    size: [u32; 3],
    thread: Option<&Thread>,
    ty: Handle<Type>,
    binding: Option<&Binding>,
) -> Value {
    if let TypeInner::Struct { members, .. } = code.types[ty].inner.clone() {
        let components = members
            .iter()
            .map(|each| built_in(code, size, thread, each.ty, each.binding.as_ref()))
            .collect();
        return code.add(Expression::Compose { ty, components });
    }
    let Some(&Binding::BuiltIn(which)) = binding else {
        unreachable!("a compute input is built in")
    };
    let thread = match (which, thread) {
        (BuiltIn::NumWorkGroups, _) => return code.add(Expression::FunctionArgument(1)),
        (BuiltIn::WorkGroupId, _) | (_, None) => return code.add(Expression::FunctionArgument(0)),
        (_, Some(thread)) => thread,
    };
    let lanes = code.uint(SUBGROUP_SIZE);
    match which {
        BuiltIn::LocalInvocationIndex => thread.index,
        BuiltIn::SubgroupSize => lanes,
        BuiltIn::WorkGroupSize => {
            let components = size.map(|length| code.uint(length)).into();
            code.add(Expression::Compose { ty, components })
        }
        BuiltIn::SubgroupId => code.binary(thread.index, Op::Divide, lanes),
        BuiltIn::SubgroupInvocationId => code.binary(thread.index, Op::Modulo, lanes),
        BuiltIn::NumSubgroups => code.uint(size.iter().product::<u32>().div_ceil(SUBGROUP_SIZE)),
        BuiltIn::LocalInvocationId => {
            code.add(Expression::Compose { ty, components: thread.position.into() })
        }
        _ => {
            let base = code.add(Expression::FunctionArgument(0));
            let components = (0..3).map(|axis| {
                let group = code.add(Expression::AccessIndex { base, index: axis as u32 });
                multiply_add(code, group, size[axis], thread.position[axis])
            });
            let components = components.collect();
            code.add(Expression::Compose { ty, components })
        }
    }
}

fn multiply_add(code: &mut Builder, value: Value, factor: u32, addend: Value) -> Value {
    let factor = code.uint(factor);
    let product = code.binary(value, Op::Multiply, factor);
    code.binary(product, Op::Add, addend)
}
