//! Compiles a build once, and keeps the result in memory and in the user's cache folder.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

use tracedb_model::{Error, Result};
use wasmtime::{Config, Engine, Module};

/// The official builds have 4 MB.
const WASM_BYTES_MAX: usize = 1 << 26;
/// A smaller module compiles at once, and is no Go program anyway.
const CACHED_BYTES_MIN: usize = 1 << 16;

/// Its epoch counts seconds, so that a module which never returns can be stopped.
static ENGINE: LazyLock<Result<Engine>> = LazyLock::new(|| {
    let mut config = Config::new();
    config.epoch_interruption(true).generate_address_map(false).wasm_backtrace_max_frames(None);
    let engine = Engine::new(&config).map_err(|cause| Error::io("wasmtime", cause))?;
    let counted = engine.clone();
    thread::spawn(move || {
        loop {
            thread::sleep(Duration::from_secs(1));
            counted.increment_epoch();
        }
    });
    Ok(engine)
});

static MODULES: LazyLock<Mutex<HashMap<blake3::Hash, Module>>> = LazyLock::new(Mutex::default);

pub(crate) fn module(wasm: &Arc<[u8]>) -> Result<Module> {
    if !wasm.starts_with(b"\0asm") {
        return Err(Error::invalid("it is not a WebAssembly module"));
    }
    if wasm.len() > WASM_BYTES_MAX {
        return Err(Error::limit(format!(
            "it is longer than the limit, {} MiB",
            WASM_BYTES_MAX >> 20
        )));
    }
    let engine = ENGINE.as_ref().map_err(Error::clone)?;
    let key = blake3::hash(wasm);
    // Held while compiling, so that cases which run in parallel compile once.
    let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(module) = modules.get(&key) {
        return Ok(module.clone());
    }
    let path = if wasm.len() >= CACHED_BYTES_MIN { cache_path(engine, wasm) } else { None };
    let module = match path.as_deref().and_then(|path| read_cached(engine, path)) {
        Some(module) => module,
        None => {
            let module = Module::from_binary(engine, wasm)
                .map_err(|cause| Error::invalid(cause.root_cause()))?;
            // Without a cache the next run compiles again, and nothing else is lost.
            if let Some(path) = path {
                let _ = write_cached(&module, &path);
            }
            module
        }
    };
    modules.insert(key, module.clone());
    Ok(module)
}

fn cache_path(engine: &Engine, wasm: &[u8]) -> Option<PathBuf> {
    let folder = env::var_os("TRACEDB_CACHE").map(PathBuf::from);
    let folder = folder.or_else(|| Some(dirs::cache_dir()?.join("tracedb")))?;
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    Some(folder.join(format!("{}-{:016x}.compiled", crate::sha256(wasm), compiler.finish())))
}

/// A cache file is a BLAKE3 hash and then the bytes that it covers.
fn read_cached(engine: &Engine, path: &Path) -> Option<Module> {
    let file = fs::read(path).ok()?;
    let (hash, code) = file.split_first_chunk::<{ blake3::OUT_LEN }>()?;
    if blake3::hash(code) != *hash {
        return None;
    }
    // SAFETY: the bytes must be ones that `Module::serialize` made. They come from the user's own
    // cache, never from a store, and the hash shows that they are whole.
    unsafe { Module::deserialize(engine, code) }.ok()
}

fn write_cached(module: &Module, path: &Path) -> Option<()> {
    let folder = path.parent()?;
    let code = module.serialize().ok()?;
    fs::create_dir_all(folder).ok()?;
    let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
    file.write_all(blake3::hash(&code).as_bytes()).and_then(|()| file.write_all(&code)).ok()?;
    file.persist(path).ok().map(drop)
}
