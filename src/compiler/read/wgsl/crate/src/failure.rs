//! Errors as the C++ side wants them: a message and a place.

use std::panic::{self, AssertUnwindSafe};

pub type Result<T> = std::result::Result<T, Failure>;

pub struct Failure {
    pub message: String,
    /// A byte of the text that the C++ side gave.
    pub offset: Option<usize>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), offset: None }
    }

    /// For a fault in naga or in this crate, whose own words would tell the user nothing.
    pub fn unforeseen() -> Self {
        Self::new("kernlet cannot translate this. Try to write it in simpler steps.")
    }

    /// Places the failure, unless it has a place already.
    pub fn at(self, offset: impl Into<Option<usize>>) -> Self {
        Self { offset: self.offset.or(offset.into()), ..self }
    }
}

pub fn without_panics<T>(step: impl FnOnce() -> Result<T>) -> Result<T> {
    // The default hook would print to the user's terminal.
    static QUIET: std::sync::Once = std::sync::Once::new();
    QUIET.call_once(|| panic::set_hook(Box::new(|_| {})));
    panic::catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| Err(Failure::unforeseen()))
}
