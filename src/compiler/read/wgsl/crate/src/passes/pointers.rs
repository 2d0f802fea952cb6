//! naga passes only whole variables of a thread by pointer, and cannot store to a texture that is
//! a parameter. So a function is copied for each kind of thing that its callers pass: the copy
//! names a global itself, takes the indices as parameters, and follows the path again.

use super::builder::{Builder, Value};
use super::operands::for_each_statement;
use super::rewrite::{rewrite, Pass, Site};
use crate::failure::Result;
use crate::text::Source;
use crate::{explain, limits};
use naga::{
    AddressSpace, Arena, Expression, Function, FunctionArgument, GlobalVariable, Handle, Module,
    Statement, Type, TypeInner,
};
use std::collections::HashMap;

/// How an argument reaches the callee.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Path {
    root: Root,
    steps: Vec<Step>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Root {
    Global(Handle<GlobalVariable>),
    /// A value, or a pointer to a whole local variable, of this type.
    Passed(Handle<Type>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Fixed(u32),
    /// An index of this type.
    Passed(Handle<Type>),
}

type Form = (Handle<Function>, Vec<Path>);

/// The forms of functions that are asked for, numbered in that order.
#[derive(Default)]
struct Forms {
    list: Vec<Form>,
    numbers: HashMap<Form, usize>,
}

impl Forms {
    fn number(&mut self, form: Form) -> usize {
        *self.numbers.entry(form).or_insert_with_key(|form| {
            self.list.push(form.clone());
            self.list.len() - 1
        })
    }
}

fn is_indirect(ty: &TypeInner) -> bool {
    matches!(ty, TypeInner::Pointer { .. } | TypeInner::Image { .. } | TypeInner::Sampler { .. })
}

fn as_declared(function: &Function) -> Vec<Path> {
    let path = |each: &FunctionArgument| Path { root: Root::Passed(each.ty), steps: Vec::new() };
    function.arguments.iter().map(path).collect()
}

pub fn specialize(module: &mut Module, source: &Source) -> Result<()> {
    let mut forms = Forms::default();
    // Those that need no copy are all kept, so that the unused ones are checked too.
    for (handle, function) in module.functions.iter() {
        if !function.arguments.iter().any(|each| is_indirect(&module.types[each.ty].inner)) {
            forms.number((handle, as_declared(function)));
        }
    }
    if forms.list.len() == module.functions.len() {
        return Ok(());
    }
    let parameters = module.functions.iter().map(|(_, function)| as_declared(function)).collect();
    let mut copier = Copier { source, forms, parameters, operations: 0 };
    let mut entries = std::mem::take(&mut module.entry_points);
    let mut entry_callees = Vec::new();
    for entry in &mut entries {
        let paths = as_declared(&entry.function);
        entry_callees.push(copier.adapt(module, &mut entry.function, &paths)?);
    }
    let mut copies = Vec::new();
    while let Some((original, paths)) = copier.forms.list.get(copies.len()).cloned() {
        let mut function = module.functions[original].clone();
        let span = module.functions.get_span(original);
        let callees =
            copier.adapt(module, &mut function, &paths).map_err(|f| f.at(source.offset(span)))?;
        copies.push((original, copies.len(), function, callees));
    }

    // A callee must come before its callers, as its original did.
    copies.sort_by_key(|copy| copy.0);
    let mut functions = Arena::new();
    let mut handles = HashMap::new();
    for (original, number, mut function, callees) in copies {
        link(&mut function, callees.iter().map(|callee| handles[callee]));
        handles.insert(number, functions.append(function, module.functions.get_span(original)));
    }
    for (entry, callees) in entries.iter_mut().zip(entry_callees) {
        link(&mut entry.function, callees.iter().map(|callee| handles[callee]));
    }
    (module.functions, module.entry_points) = (functions, entries);
    Ok(())
}

/// Gives the calls, in order, their callees.
fn link(caller: &mut Function, mut callees: impl Iterator<Item = Handle<Function>>) {
    for_each_statement(&mut caller.body, &mut |statement, _| {
        if let Statement::Call { function, result, .. } = statement {
            *function = callees.next().unwrap_or(*function);
            if let Some(result) = *result {
                caller.expressions[result] = Expression::CallResult(*function);
            }
        }
    });
}

struct Copier<'a> {
    source: &'a Source,
    forms: Forms,
    /// Of each original function.
    parameters: Vec<Vec<Path>>,
    operations: usize,
}

impl Copier<'_> {
    /// Makes `function` take its arguments by these paths. Returns the forms that it calls.
    fn adapt(
        &mut self,
        module: &mut Module,
        function: &mut Function,
        paths: &[Path],
    ) -> Result<Vec<usize>> {
        self.operations += function.expressions.len();
        if self.operations > limits::OPERATIONS {
            return Err(limits::too_many_operations());
        }
        let mut miscounted = None;
        for_each_statement(&mut function.body, &mut |statement, span| match statement {
            Statement::Call { function, arguments, .. }
                if arguments.len() != self.parameters[function.index()].len() =>
            {
                let message =
                    explain::argument_count(&module.functions[*function], arguments.len());
                miscounted = Some(self.source.failure(*span, message));
            }
            _ => {}
        });
        miscounted.map_or(Ok(()), Err)?;
        let mut pass = Adapt {
            copier: self,
            paths,
            declared: function.arguments.clone(),
            arguments: Vec::new(),
            index_types: HashMap::new(),
            callees: Vec::new(),
        };
        rewrite(module, function, pass.copier.source, &mut pass)?;
        function.arguments = pass.arguments;
        Ok(pass.callees)
    }
}

struct Adapt<'a, 's> {
    copier: &'a mut Copier<'s>,
    paths: &'a [Path],
    declared: Vec<FunctionArgument>,
    arguments: Vec<FunctionArgument>,
    index_types: HashMap<Value, Handle<Type>>,
    callees: Vec<usize>,
}

impl Adapt<'_, '_> {
    fn argument(&mut self, code: &mut Builder, declared: usize, ty: Handle<Type>) -> Value {
        self.arguments.push(FunctionArgument { ty, ..self.declared[declared].clone() });
        code.add(Expression::FunctionArgument(self.arguments.len() as u32 - 1))
    }

    /// The path to `value`, whose parts that must be passed are added to `passed`.
    fn path_to(&self, code: &mut Builder, value: Value, passed: &mut Vec<Value>) -> Option<Path> {
        let root = match code.expressions[value] {
            Expression::GlobalVariable(global) => Root::Global(global),
            Expression::FunctionArgument(index) => Root::Passed(self.arguments[index as usize].ty),
            Expression::LocalVariable(local) => {
                let base = code.locals[local].ty;
                Root::Passed(code.ty(TypeInner::Pointer { base, space: AddressSpace::Function }))
            }
            Expression::AccessIndex { base, index } => {
                let mut path = self.path_to(code, base, passed)?;
                path.steps.push(Step::Fixed(index));
                return Some(path);
            }
            Expression::Access { base, index } => {
                let mut path = self.path_to(code, base, passed)?;
                path.steps.push(Step::Passed(*self.index_types.get(&index)?));
                passed.push(index);
                return Some(path);
            }
            _ => return None,
        };
        passed.extend(matches!(root, Root::Passed(_)).then_some(value));
        Some(Path { root, steps: Vec::new() })
    }
}

impl Pass for Adapt<'_, '_> {
    fn expression(&mut self, code: &mut Builder, site: &Site) -> Option<Value> {
        if let Expression::Access { index, .. } = *site.expression {
            self.index_types.insert(index, code.ty(TypeInner::Scalar(site.types[1].scalar()?)));
        }
        let Expression::FunctionArgument(position) = *site.expression else { return None };
        let (position, paths) = (position as usize, self.paths);
        let mut base = match paths[position].root {
            Root::Global(global) => code.add(Expression::GlobalVariable(global)),
            Root::Passed(ty) => self.argument(code, position, ty),
        };
        for step in &paths[position].steps {
            let access = match *step {
                Step::Fixed(index) => Expression::AccessIndex { base, index },
                Step::Passed(ty) => {
                    let index = self.argument(code, position, ty);
                    self.index_types.insert(index, ty);
                    Expression::Access { base, index }
                }
            };
            base = code.add(access);
        }
        Some(base)
    }

    fn statement(&mut self, code: &mut Builder, statement: &mut Statement, _: &[&TypeInner]) {
        let Statement::Call { function, arguments, .. } = statement else { return };
        let mut paths = self.copier.parameters[function.index()].clone();
        for (path, value) in paths.iter_mut().zip(std::mem::take(arguments)) {
            let follows =
                matches!(path.root, Root::Passed(ty) if is_indirect(&code.types[ty].inner));
            match follows.then(|| self.path_to(code, value, arguments)).flatten() {
                Some(found) => *path = found,
                None => arguments.push(value),
            }
        }
        self.callees.push(self.copier.forms.number((*function, paths)));
    }
}
