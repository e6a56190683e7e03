//! The official engine under wasmtime: against its own recorded answers, and against the native one.

#[path = "../../../littleman/tests/common/mod.rs"]
mod common;

mod agreement;
mod machine;

use std::sync::Arc;

use common::Job;
use tracedb_littleman::Engine;
use tracedb_littleman_wasm::Hosting;

fn build(number: u8) -> Arc<[u8]> {
    std::fs::read(common::corpus().join(format!("build{number}/littleman.wasm"))).unwrap().into()
}

fn official(wasm: Arc<[u8]>, hosting: Hosting) -> impl Fn(&Job) -> Box<dyn Engine> {
    move |job| {
        let recipe = hosting.recipe(&job.settings(), job.program.as_bytes(), Arc::clone(&wasm));
        tracedb_littleman_wasm::open(&recipe).unwrap()
    }
}

fn build3() -> impl Fn(&Job) -> Box<dyn Engine> {
    official(build(3), Hosting::default())
}
