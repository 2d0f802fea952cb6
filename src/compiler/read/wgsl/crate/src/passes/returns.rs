//! naga ends every function with a bare `return`, and then refuses it if a value is due, even
//! where nothing leads there, as after a loop that only `return` leaves.

use naga::{Block, Function, Statement};

pub fn drop_unreachable_returns(function: &mut Function) {
    // Where no value is due they all go: the check "barrier" must tell them from the user's own.
    follow(&mut function.body, function.result.is_some());
}

/// The ways out of some statements, other than `return`.
#[derive(Clone, Copy, Default)]
struct Exits {
    next: bool,
    breaks: bool,
    continues: bool,
}

impl Exits {
    fn or(self, other: Self) -> Self {
        Self {
            next: self.next || other.next,
            breaks: self.breaks || other.breaks,
            continues: self.continues || other.continues,
        }
    }
}

fn follow(block: &mut Block, reached: bool) -> Exits {
    let none = Exits::default();
    let mut exits = Exits { next: reached, ..none };
    for (statement, span) in block.span_iter_mut() {
        let reached = std::mem::take(&mut exits.next);
        exits = exits.or(match statement {
            Statement::Return { value: None }
                if !reached && !span.is_some_and(|s| s.is_defined()) =>
            {
                *statement = Statement::Block(Block::new());
                none
            }
            Statement::Return { .. } => none,
            Statement::Break => Exits { breaks: reached, ..none },
            Statement::Continue => Exits { continues: reached, ..none },
            Statement::Block(inner) => follow(inner, reached),
            Statement::If { accept, reject, .. } => {
                follow(accept, reached).or(follow(reject, reached))
            }
            Statement::Switch { cases, .. } => {
                // A case with several values is a row of empty ones that fall through.
                let bodies = cases.iter_mut().filter(|case| !case.fall_through);
                let all = bodies.fold(none, |all, case| all.or(follow(&mut case.body, reached)));
                Exits { next: all.next || all.breaks, breaks: false, ..all }
            }
            Statement::Loop { body, break_if, .. } => {
                let body = follow(body, reached);
                let may_end = break_if.is_some() && (body.next || body.continues);
                Exits { next: body.breaks || may_end, ..none }
            }
            _ => Exits { next: reached, ..none },
        });
    }
    exits
}
