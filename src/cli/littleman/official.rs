//! A build of the official engine, from a file or from the web.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use serde_json::json;
use tracedb_littleman::{Engine, Settings};
use tracedb_littleman_wasm::{Hosting, metadata, sha256};
use tracedb_model::Recipe;

use super::flags::file_name;
use crate::cli::Context;
use crate::cli::output::{note, read_file};

const DOWNLOAD_BYTES_MAX: u64 = 64 << 20;
const DOWNLOAD_TIME_MAX: Duration = Duration::from_secs(300);

/// A file that has started, and has answered as a littleman engine.
pub struct Build {
    pub path: PathBuf,
    pub sha256: String,
    pub instructions: String,
    pub structural_glyphs: String,
    wasm: Arc<[u8]>,
}

impl Build {
    pub fn read(path: &Path) -> Result<Self> {
        Self::new(path, read_file(path)?).with_context(|| path.display().to_string())
    }

    /// Replaces the file at `path` only with a whole download that is an engine.
    pub fn download(url: &str, path: &Path) -> Result<Self> {
        let is_other_file = path.exists() && !read_file(path)?.starts_with(b"\0asm");
        anyhow::ensure!(!is_other_file, "{} is there, and is no wasm file", path.display());
        let build = fetch(url).and_then(|wasm| Self::new(path, wasm)).context(url.to_owned())?;
        let save = || -> Result<()> {
            let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
            std::fs::create_dir_all(folder)?;
            let readable = Permissions::from_mode(0o644);
            let mut file = tempfile::Builder::new().permissions(readable).tempfile_in(folder)?;
            file.write_all(&build.wasm)?;
            file.persist(path)?;
            Ok(())
        };
        save().with_context(|| path.display().to_string())?;
        note(format_args!("downloaded {}, SHA-256 {}", path.display(), build.sha256));
        Ok(build)
    }

    fn new(path: &Path, wasm: Vec<u8>) -> Result<Self> {
        let wasm = wasm.into();
        let metadata = metadata(&wasm)?;
        Ok(Self {
            path: path.to_owned(),
            sha256: sha256(&wasm),
            instructions: metadata.instructions,
            structural_glyphs: metadata.structural_glyphs,
            wasm,
        })
    }

    /// Prints a line as `sha256sum` does.
    pub fn print_digest(&self, cx: &Context) -> Result<()> {
        let (sha256, path) = (&self.sha256, self.path.to_string_lossy());
        cx.print(&json!({"file": path, "sha256": sha256}), format_args!("{sha256}  {path}"))
    }

    pub fn recipe(
        &self,
        settings: &Settings,
        program: &Arc<[u8]>,
        batch: u64,
        memory_mib: u32,
    ) -> Recipe {
        let hosting = Hosting { batch, memory_mib };
        let mut recipe = hosting.recipe(settings, Arc::clone(program), Arc::clone(&self.wasm));
        recipe.notes.insert("engine".to_owned(), file_name(&self.path));
        recipe
    }

    pub fn open(recipe: &Recipe) -> Result<Box<dyn Engine>> {
        Ok(tracedb_littleman_wasm::open(recipe)?)
    }
}

fn fetch(url: &str) -> Result<Vec<u8>> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, which a public file can do without"
    )]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ureq::tls::TlsConfig::builder().unversioned_rustls_crypto_provider(crypto).build();
    let config =
        ureq::Agent::config_builder().tls_config(tls).timeout_global(Some(DOWNLOAD_TIME_MAX));
    let mut response = config.build().new_agent().get(url).call()?;
    Ok(response.body_mut().with_config().limit(DOWNLOAD_BYTES_MAX).read_to_vec()?)
}
