//! Replaces expressions and statements by longer computations. naga wants each operand to come
//! before its user, so a function is copied with the new expressions in between.

use super::builder::{Builder, Value};
use super::operands;
use crate::explain;
use crate::failure::Result;
use crate::text::Source;
use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::{Arena, Block, Expression, Function, Module, Statement, TypeInner};

/// One expression that a pass may replace.
pub struct Site<'a> {
    /// Its operands are in the new function.
    pub expression: &'a Expression,
    /// Its place in the old function, and the types of its operands.
    pub old: Value,
    pub types: &'a [&'a TypeInner],
    pub module: Constants<'a>,
}

pub struct Constants<'a> {
    pub constants: &'a Arena<naga::Constant>,
    pub expressions: &'a Arena<Expression>,
}

pub trait Pass {
    /// The value that stands for the expression, or nothing to keep it.
    fn expression(&mut self, code: &mut Builder, site: &Site) -> Option<Value>;

    /// Called after every expression. `types` are those of the statement's operands.
    fn statement(
        &mut self,
        _code: &mut Builder,
        _statement: &mut Statement,
        _types: &[&TypeInner],
    ) {
    }
}

/// Lends each function to `change`, which may look at those that it calls.
pub fn each_function(
    module: &mut Module,
    mut change: impl FnMut(&mut Module, &mut Function) -> Result<()>,
) -> Result<()> {
    let handles: Vec<_> = module.functions.iter().map(|(handle, _)| handle).collect();
    for handle in handles {
        let mut function = std::mem::take(&mut module.functions[handle]);
        change(module, &mut function)?;
        module.functions[handle] = function;
    }
    let mut entries = std::mem::take(&mut module.entry_points);
    entries.iter_mut().try_for_each(|entry| change(module, &mut entry.function))?;
    module.entry_points = entries;
    Ok(())
}

/// The type of each expression. The function need not be valid.
pub fn types_of(module: &Module, function: &Function, source: &Source) -> Result<Typifier> {
    let context =
        ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
    let mut types = Typifier::new();
    for (handle, _) in function.expressions.iter() {
        if types.grow(handle, &function.expressions, &context).is_err() {
            return Err(explain::Scene { module, function, types, source }.untyped(handle));
        }
    }
    Ok(types)
}

pub fn rewrite(
    module: &mut Module,
    function: &mut Function,
    source: &Source,
    pass: &mut dyn Pass,
) -> Result<()> {
    let resolved = types_of(module, function, source)?;
    let types = function.expressions.iter().map(|(old, _)| resolved.get(old, &module.types));
    let types: Vec<_> = types.map(without_members).collect();
    let mut rewriter = Rewriter { pass, types: &types, values: Vec::new(), steps: Vec::new() };
    let mut old_expressions = function.expressions.take();
    let mut code =
        Builder::new(&mut module.types, &mut function.expressions, &function.local_variables);
    let mut body = Block::new();
    for (old, mut expression, span) in old_expressions.drain() {
        // No statement evaluates an argument, so what stands for it is computed first of all.
        let comes_first = expression.needs_pre_emit();
        let types = &rewriter.renumber(operands::of_expression(&mut expression));
        let module =
            Constants { constants: &module.constants, expressions: &module.global_expressions };
        code.span = span;
        let new = rewriter
            .pass
            .expression(&mut code, &Site { expression: &expression, old, types, module });
        rewriter.values.push(new.unwrap_or_else(|| code.add(expression)));
        if comes_first {
            body.append(&mut code.block);
        }
        rewriter.steps.push(std::mem::take(&mut code.block));
    }
    body.extend_block(rewriter.block(&mut code, std::mem::take(&mut function.body)));
    function.body = body;
    function.named_expressions.clear();
    for (_, local) in function.local_variables.iter_mut() {
        local.init = local.init.map(|init| rewriter.values[init.index()]);
    }
    Ok(())
}

/// No pass looks at them, and there may be thousands.
fn without_members(ty: &TypeInner) -> TypeInner {
    match *ty {
        TypeInner::Struct { span, .. } => TypeInner::Struct { members: Vec::new(), span },
        ref other => other.clone(),
    }
}

struct Rewriter<'a> {
    pass: &'a mut dyn Pass,
    /// For each old expression: its type, its value, and the statements that evaluate it.
    types: &'a [TypeInner],
    values: Vec<Value>,
    steps: Vec<Block>,
}

impl<'a> Rewriter<'a> {
    /// Points the operands into the new function, and returns their types.
    fn renumber(&self, operands: Vec<&mut Value>) -> Vec<&'a TypeInner> {
        let old =
            operands.into_iter().map(|each| std::mem::replace(each, self.values[each.index()]));
        old.map(|old| &self.types[old.index()]).collect()
    }

    fn block(&mut self, code: &mut Builder, block: Block) -> Block {
        code.nested(|code| {
            for (mut statement, span) in block.span_into_iter() {
                if let Statement::Emit(range) = statement {
                    range.for_each(|old| {
                        code.block.extend_block(std::mem::take(&mut self.steps[old.index()]))
                    });
                    continue;
                }
                let types = self.renumber(operands::of_statement(&mut statement));
                for inner in operands::blocks(&mut statement) {
                    *inner = self.block(code, std::mem::take(inner));
                }
                code.span = span;
                self.pass.statement(code, &mut statement, &types);
                code.push(statement);
            }
        })
    }
}
