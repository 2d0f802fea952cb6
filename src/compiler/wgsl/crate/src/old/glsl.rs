//! naga's GLSL reader, and what it needs corrected.

use crate::old::failure::{Failure, Result};
use naga::{
    front, AddressSpace, Arena, Barrier, Block, Expression, GlobalVariable, Handle, Module,
    ShaderStage, Statement, Type, TypeInner,
};

pub fn parse(text: &str) -> Result<Module> {
    if let Some(offset) = text.find(|c: char| !c.is_ascii_graphic() && !c.is_ascii_whitespace()) {
        let message = "GLSL allows only plain ASCII characters outside comments".into();
        return Err(Failure { message, offset: Some(offset) });
    }
    let parsed = front::glsl::Frontend::default().parse(&ShaderStage::Compute.into(), text);
    let mut module = parsed.map_err(|failed| match failed.errors.first() {
        Some(error) => Failure::new(error.kind.to_string()).at(error.meta),
        None => Failure::new("this is not GLSL"),
    })?;
    check_nested_structs(&module)?;
    for (_, function) in module.functions.iter_mut() {
        load_members_alone(&mut function.expressions, &module.global_variables, &module.types);
        // src/compiler/wgsl/respell.cpp declares the fences.
        let memory = match function.name.as_deref() {
            Some("memoryBarrierShared") => Barrier::WORK_GROUP,
            Some("memoryBarrierBuffer") => Barrier::STORAGE,
            Some("memoryBarrierImage") => Barrier::TEXTURE,
            Some("memoryBarrier" | "groupMemoryBarrier") => Barrier::all() - Barrier::SUB_GROUP,
            _ => continue,
        };
        function.body = Block::from_vec(vec![Statement::MemoryBarrier(memory)]);
    }
    Ok(module)
}

/// For `block.member` naga loads the whole block, which cannot be done with a runtime-sized one.
fn load_members_alone(
    expressions: &mut Arena<Expression>,
    globals: &Arena<GlobalVariable>,
    types: &naga::UniqueArena<Type>,
) {
    let accesses = expressions.iter().filter_map(|(access, expression)| {
        let Expression::AccessIndex { base: load, index } = *expression else { return None };
        let Expression::Load { pointer } = expressions[load] else { return None };
        let Expression::GlobalVariable(block) = expressions[pointer] else { return None };
        let TypeInner::Struct { members, .. } = &types[globals[block].ty].inner else {
            return None;
        };
        let member = Expression::AccessIndex { base: pointer, index };
        // A runtime-sized array is only ever asked for its length, through a pointer.
        let is_open = types[members[index as usize].ty].inner.is_dynamically_sized(types);
        let value = if is_open { member.clone() } else { Expression::Load { pointer: load } };
        matches!(globals[block].space, AddressSpace::Storage { .. })
            .then_some([(load, member), (access, value)])
    });
    for (handle, expression) in accesses.flatten().collect::<Vec<_>>() {
        expressions[handle] = expression;
    }
}

/// std140 aligns a struct within a uniform block to 16 bytes, and naga does not.
fn check_nested_structs(module: &Module) -> Result<()> {
    let mut misplaced: Vec<bool> = Vec::new();
    let is_struct = |ty: Handle<Type>| matches!(module.types[ty].inner, TypeInner::Struct { .. });
    for (_, ty) in module.types.iter() {
        misplaced.push(match &ty.inner {
            TypeInner::Array { base, .. } => misplaced[base.index()],
            TypeInner::Struct { members, .. } => members.iter().any(|member| {
                misplaced[member.ty.index()] || (is_struct(member.ty) && member.offset % 16 != 0)
            }),
            _ => false,
        });
    }
    let mut variables = module.global_variables.iter();
    match variables
        .find(|(_, each)| each.space == AddressSpace::Uniform && misplaced[each.ty.index()])
    {
        Some((block, _)) => Err(Failure::new(
            "a struct in this block must be padded to start at a multiple of 16 bytes",
        )
        .at(module.global_variables.get_span(block))),
        None => Ok(()),
    }
}
