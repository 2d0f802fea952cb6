//! Errors as the C++ side wants them: a message and a place.

use naga::{valid::ValidationError, Span, WithSpan};
use std::{any::Any, error::Error};

pub type Result<T> = std::result::Result<T, Failure>;

pub struct Failure {
    pub message: String,
    /// A byte offset into the source.
    pub offset: Option<usize>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), offset: None }
    }

    pub fn at(self, span: Span) -> Self {
        Self { offset: span.to_range().map(|range| range.start).or(self.offset), ..self }
    }

    /// The causes of `error`, without the outer ones that only say which handle is invalid.
    pub fn from_error(error: impl Error) -> Self {
        let mut causes = vec![error.to_string()];
        let mut source = error.source();
        while let Some(cause) = source {
            if causes.last().is_some_and(|outer| outer.ends_with(" is invalid")) {
                causes.pop();
            }
            causes.push(cause.to_string());
            source = cause.source();
        }
        Self::new(causes.join(": "))
    }

    pub fn from_validation(error: &WithSpan<ValidationError>) -> Self {
        // The spans run from the whole function inwards.
        let failure = Self::from_error(error.as_inner());
        error.spans().fold(failure, |failure, (span, _)| failure.at(*span))
    }

    pub fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let reason = payload.downcast_ref::<String>().map(String::as_str);
        let reason = reason.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Self::new(format!("naga, the shader compiler, cannot handle this shader: {reason}"))
    }
}
