//! naga behind the C interface that `src/compiler/wgsl/naga.cpp` declares.
//!
//! A session parses one shader, and then writes one entry point of it. Each step leaves a JSON
//! reply, which has an `error` if the step failed. No panic leaves this crate.

mod alignment;
mod emit;
mod failure;
mod features;
mod glsl;
mod msl;
mod parse;
mod passes;
mod reflect;
mod spirv;

use failure::{Failure, Result};
use serde_json::{json, Value};
use std::panic::{self, AssertUnwindSafe};

/// Borrowed bytes, laid out for C.
#[repr(C)]
pub struct Bytes {
    data: *const u8,
    size: usize,
}

impl Bytes {
    fn of(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), size: bytes.len() }
    }

    unsafe fn get(&self) -> &[u8] {
        std::slice::from_raw_parts(self.data, self.size)
    }
}

#[derive(Default)]
pub struct Session {
    shader: Option<parse::Shader>,
    /// What naga read, which is what errors point into.
    source: Vec<u8>,
    reply: String,
    code: Vec<u8>,
}

impl Session {
    fn answer(&mut self, step: impl FnOnce(&mut Self) -> Result<Value>) -> Bytes {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| step(self)))
            .unwrap_or_else(|payload| Err(Failure::from_panic(&*payload)));
        let reply = outcome.unwrap_or_else(|failure| {
            let before = failure.offset.and_then(|offset| self.source.get(..offset));
            let line = before.map_or(0, |text| text.split(|byte| *byte == b'\n').count());
            json!({"error": failure.message, "line": line})
        });
        self.reply = reply.to_string();
        Bytes::of(self.reply.as_bytes())
    }
}

#[no_mangle]
pub extern "C" fn kernlet_naga_open() -> Box<Session> {
    Box::default()
}

#[no_mangle]
pub extern "C" fn kernlet_naga_close(_session: Box<Session>) {}

/// Reads and checks a shader. The reply describes its entry points, variables and constants.
///
/// # Safety
/// Both ranges must be readable, and not null.
#[no_mangle]
pub unsafe extern "C" fn kernlet_naga_parse(
    session: &mut Session,
    language: Bytes,
    source: Bytes,
) -> Bytes {
    session.answer(|session| {
        session.source = source.get().into();
        let shader = parse::parse(language.get(), &mut session.source)?;
        Ok(reflect::describe(session.shader.insert(shader)))
    })
}

/// Writes one entry point as a JSON request says. `kernlet_naga_code` then has the result.
///
/// # Safety
/// The range must be readable, and not null.
#[no_mangle]
pub unsafe extern "C" fn kernlet_naga_emit(session: &mut Session, request: Bytes) -> Bytes {
    session.answer(|session| {
        let shader = session.shader.take().ok_or(Failure::new("no shader was read"))?;
        let request = serde_json::from_slice(request.get()).map_err(Failure::from_error)?;
        let (reply, code) = emit::emit(shader, &request)?;
        session.code = code;
        Ok(reply)
    })
}

#[no_mangle]
pub extern "C" fn kernlet_naga_code(session: &Session) -> Bytes {
    Bytes::of(&session.code)
}
