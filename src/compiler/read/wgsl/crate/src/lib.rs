//! WGSL to SPIR-V through naga, behind the C interface that `src/compiler/read/wgsl/wgsl.cpp` declares.
//!
//! `text` respells the shader as naga needs it, `parse` reads and checks it, `reflect` describes
//! it, and `emit` writes one entry point. Each call leaves a JSON reply, which has an `error` if
//! the step failed. No panic leaves this crate.

mod constants;
mod doubles;
mod emit;
mod explain;
mod failure;
mod features;
mod limits;
mod parse;
mod passes;
mod reflect;
mod spirv;
mod text;

use failure::{without_panics, Failure, Result};
use serde_json::{json, Value};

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
    reply: String,
    code: Vec<u8>,
}

impl Session {
    fn answer(&mut self, step: impl FnOnce(&mut Self) -> Result<Value>) -> Bytes {
        let reply = without_panics(|| step(self))
            .unwrap_or_else(|failure| json!({"error": failure.message, "offset": failure.offset}));
        self.reply = reply.to_string();
        Bytes::of(self.reply.as_bytes())
    }
}

#[no_mangle]
pub extern "C" fn kernlet_wgsl_open() -> Box<Session> {
    Box::default()
}

#[no_mangle]
pub extern "C" fn kernlet_wgsl_close(_session: Box<Session>) {}

/// Reads and checks a shader. The reply describes its entry points, variables and constants.
///
/// # Safety
/// The range must be readable, and not null.
#[no_mangle]
pub unsafe extern "C" fn kernlet_wgsl_parse(session: &mut Session, source: Bytes) -> Bytes {
    session.answer(|session| {
        let text = std::str::from_utf8(source.get()).map_err(|error| {
            Failure::new("this line is not UTF-8 text. Save the file as UTF-8.")
                .at(error.valid_up_to())
        })?;
        Ok(reflect::describe(session.shader.insert(parse::parse(text, None)?)))
    })
}

/// Writes one entry point as a JSON request says. `kernlet_wgsl_code` then has the result.
///
/// # Safety
/// The range must be readable, and not null.
#[no_mangle]
pub unsafe extern "C" fn kernlet_wgsl_emit(session: &mut Session, request: Bytes) -> Bytes {
    session.answer(|session| {
        let shader = session.shader.take().ok_or_else(Failure::unforeseen)?;
        let request = serde_json::from_slice(request.get()).map_err(|_| Failure::unforeseen())?;
        let (reply, words) = emit::emit(shader, &emit::Request::new(&request))?;
        session.code = words.into_iter().flat_map(u32::to_ne_bytes).collect();
        Ok(reply)
    })
}

#[no_mangle]
pub extern "C" fn kernlet_wgsl_code(session: &Session) -> Bytes {
    Bytes::of(&session.code)
}
