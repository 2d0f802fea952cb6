//! Replaces expressions and statements by longer computations. naga wants each operand to come
//! before its user, so a function is copied with the new expressions in between.

use super::builder::{Builder, Value};
use super::operands;
use crate::old::failure::Result;
use naga::proc::TypeResolution;
use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{
    Arena, Block, Expression, Function, Handle, Module, Statement, Type, TypeInner, UniqueArena,
};

/// One expression that a pass may replace, with its operands in the new function.
pub struct Site<'a> {
    pub expression: &'a Expression,
    /// Types, as they were before the pass.
    pub result: TypeInner,
    pub resolution: &'a TypeResolution,
    pub operands: Vec<(Value, TypeInner)>,
    /// The functions so far. A pass may add one and call it.
    pub functions: &'a mut Arena<Function>,
}

pub trait Pass {
    /// Called once a function is rewritten. Its expressions all came before its statements.
    fn end_function(&mut self, _handle: Handle<Function>, _function: &Function) {}

    /// The value that stands for the expression, or nothing to keep it.
    fn expression(&mut self, code: &mut Builder, site: &mut Site) -> Result<Option<Value>>;

    fn statement(&mut self, code: &mut Builder, statement: Statement) {
        code.push(statement);
    }
}

pub fn rewrite(module: &mut Module, info: &ModuleInfo, pass: &mut dyn Pass) -> Result<()> {
    let mut old_functions = module.functions.take();
    let Module { types, functions, entry_points, .. } = module;
    let mut rewriter = Rewriter { pass, moved: Vec::new(), values: Vec::new(), steps: Vec::new() };
    for (handle, mut function, span) in old_functions.drain() {
        rewriter.function(&mut function, &info[handle], types, functions)?;
        let handle = functions.append(function, span);
        rewriter.pass.end_function(handle, &functions[handle]);
        rewriter.moved.push(handle);
    }
    rewriter.function(&mut entry_points[0].function, info.get_entry_point(0), types, functions)
}

struct Rewriter<'a> {
    pass: &'a mut dyn Pass,
    /// Each old function's new handle.
    moved: Vec<Handle<Function>>,
    /// For each old expression of this function, its value and the statements that evaluate it.
    values: Vec<Value>,
    steps: Vec<Block>,
}

impl Rewriter<'_> {
    fn function(
        &mut self,
        function: &mut Function,
        info: &FunctionInfo,
        types: &mut UniqueArena<Type>,
        functions: &mut Arena<Function>,
    ) -> Result<()> {
        self.values.clear();
        self.steps.clear();
        let mut old_expressions = function.expressions.take();
        let mut code =
            Builder::new(types, &mut function.expressions, &mut function.local_variables);
        for (old, mut expression, span) in old_expressions.drain() {
            let type_of = |value: Value| info[value].ty.inner_with(code.types).clone();
            let operands = operands::of_expression(&mut expression).into_iter().map(|operand| {
                let ty = type_of(*operand);
                *operand = self.values[operand.index()];
                (*operand, ty)
            });
            let (operands, result) = (operands.collect(), type_of(old));
            if let Expression::CallResult(callee) = &mut expression {
                *callee = self.moved[callee.index()];
            }
            code.span = span;
            let mut site = Site {
                expression: &expression,
                result,
                resolution: &info[old].ty,
                operands,
                functions,
            };
            let replacement =
                self.pass.expression(&mut code, &mut site).map_err(|failure| failure.at(span))?;
            self.values.push(replacement.unwrap_or_else(|| code.add(expression)));
            self.steps.push(std::mem::take(&mut code.block));
        }
        function.body = self.block(&mut code, std::mem::take(&mut function.body));
        function.named_expressions.clear();
        for (_, local) in function.local_variables.iter_mut() {
            local.init = local.init.map(|init| self.values[init.index()]);
        }
        Ok(())
    }

    fn block(&mut self, code: &mut Builder, block: Block) -> Block {
        code.nested(|code| {
            for (mut statement, span) in block.span_into_iter() {
                if let Statement::Emit(range) = statement {
                    range.for_each(|old| code.block.append(&mut self.steps[old.index()]));
                    continue;
                }
                if let Statement::Call { function, .. } = &mut statement {
                    *function = self.moved[function.index()];
                }
                for operand in operands::of_statement(&mut statement) {
                    *operand = self.values[operand.index()];
                }
                for inner in operands::blocks(&mut statement) {
                    *inner = self.block(code, std::mem::take(inner));
                }
                code.span = span;
                self.pass.statement(code, statement);
            }
        })
    }
}
