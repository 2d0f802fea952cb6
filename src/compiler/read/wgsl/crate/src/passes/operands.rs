//! Visits the parts of expressions and statements. Those that no device offers have none here.

use naga::{
    AtomicFunction, Block, Expression as E, GatherMode, Handle, ImageQuery, SampleLevel, Span,
    Statement as S,
};

type Operand = Handle<E>;

pub fn of_expression(expression: &mut E) -> Vec<&mut Operand> {
    match expression {
        E::Compose { components, .. } => components.iter_mut().collect(),
        E::Access { base: a, index: b } | E::Binary { left: a, right: b, .. } => vec![a, b],
        E::AccessIndex { base: a, .. }
        | E::Splat { value: a, .. }
        | E::Swizzle { vector: a, .. }
        | E::Load { pointer: a }
        | E::Unary { expr: a, .. }
        | E::Relational { argument: a, .. }
        | E::As { expr: a, .. }
        | E::Bitcast { expr: a, .. }
        | E::ArrayLength(a) => vec![a],
        E::Select { condition, accept, reject } => vec![condition, accept, reject],
        E::Math { arg, arg1, arg2, arg3, .. } => present([arg], [arg1, arg2, arg3]),
        E::ImageLoad { image, coordinate, array_index, sample, level } => {
            present([image, coordinate], [array_index, sample, level])
        }
        E::ImageQuery { image, query: ImageQuery::Size { level } } => present([image], [level]),
        E::ImageQuery { image, .. } => vec![image],
        E::CooperativeLoad { data, .. } => vec![&mut data.pointer, &mut data.stride],
        E::CooperativeMultiplyAdd { a, b, c } => vec![a, b, c],
        E::ImageSample {
            image,
            sampler,
            coordinate,
            array_index,
            offset,
            level,
            depth_ref,
            ..
        } => {
            let mut all = present([image, sampler, coordinate], [array_index, offset, depth_ref]);
            match level {
                SampleLevel::Exact(a) | SampleLevel::Bias(a) => all.push(a),
                SampleLevel::Gradient { x, y } => all.extend([x, y]),
                SampleLevel::Auto | SampleLevel::Zero => {}
            }
            all
        }
        _ => vec![],
    }
}

/// Its result is among them; the range of an `Emit` and what is in nested blocks are not.
pub fn of_statement(statement: &mut S) -> Vec<&mut Operand> {
    match statement {
        S::If { condition: a, .. } | S::Switch { selector: a, .. } => vec![a],
        S::Loop { break_if: a, .. } | S::Return { value: a } => present([], [a]),
        S::Store { pointer: a, value: b }
        | S::WorkGroupUniformLoad { pointer: a, result: b }
        | S::SubgroupCollectiveOperation { argument: a, result: b, .. }
        | S::SubgroupBallotFindBit { argument: a, result: b, .. } => vec![a, b],
        S::ImageStore { image, coordinate, array_index, value }
        | S::ImageAtomic { image, coordinate, array_index, value, .. } => {
            present([image, coordinate, value], [array_index])
        }
        S::Atomic { pointer, fun: AtomicFunction::Exchange { compare }, value, result } => {
            present([pointer, value], [compare, result])
        }
        S::Atomic { pointer, value, result, .. } => present([pointer, value], [result]),
        S::Call { arguments, result, .. } => arguments.iter_mut().chain(result).collect(),
        S::CooperativeStore { target, data } => vec![target, &mut data.pointer, &mut data.stride],
        S::DebugPrintf { arguments, .. } => arguments.iter_mut().collect(),
        S::SubgroupBallot { result, predicate } => present([result], [predicate]),
        S::SubgroupGather { mode, argument, result } => match mode {
            GatherMode::BroadcastFirst | GatherMode::QuadSwap(_) => vec![argument, result],
            GatherMode::Broadcast(lane)
            | GatherMode::Shuffle(lane)
            | GatherMode::ShuffleDown(lane)
            | GatherMode::ShuffleUp(lane)
            | GatherMode::ShuffleXor(lane)
            | GatherMode::QuadBroadcast(lane) => vec![argument, result, lane],
        },
        _ => vec![],
    }
}

pub fn blocks(statement: &mut S) -> Vec<&mut Block> {
    match statement {
        S::Block(block) => vec![block],
        S::If { accept, reject, .. } => vec![accept, reject],
        S::Switch { cases, .. } => cases.iter_mut().map(|case| &mut case.body).collect(),
        S::Loop { body, continuing, .. } => vec![body, continuing],
        _ => vec![],
    }
}

/// Every statement in `block` with its span, the nested ones before the one that holds them.
pub fn for_each_statement(block: &mut Block, visit: &mut dyn FnMut(&mut S, &mut Span)) {
    for (statement, span) in block.span_iter_mut() {
        blocks(statement).into_iter().for_each(|inner| for_each_statement(inner, visit));
        visit(statement, span.unwrap_or(&mut Span::default()));
    }
}

fn present<'a, const N: usize, const M: usize>(
    required: [&'a mut Operand; N],
    optional: [&'a mut Option<Operand>; M],
) -> Vec<&'a mut Operand> {
    required.into_iter().chain(optional.into_iter().flatten()).collect()
}
