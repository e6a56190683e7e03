//! `tracedb seal` and `tracedb audit`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use indicatif::HumanBytes;
use tracedb_evidence::{Auditor, Sealer, Signer, TrustedKeys};

use crate::cli::output::{counted, note, read_file};
use crate::cli::{Context, Exit};

/// Write runs, suites and verdicts into one ZIP that anyone can audit
#[derive(clap::Args)]
#[command(after_help = "\
With no RUN and no --suite it seals every suite of the store or, if there is none, every run.
Examples:
  tracedb seal -o evidence.zip --sign ~/.ssh/id_ed25519
  tracedb seal original remake -o bug.zip --with-programs")]
pub struct Seal {
    /// Runs to seal
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// The bundle to write
    #[arg(short, long, value_name = "FILE.zip")]
    output: PathBuf,
    /// A suite to seal, with its runs; may be given again
    #[arg(long, value_name = "NAME")]
    suite: Vec<String>,
    /// Put in the programs and snapshots, and not only their hashes
    #[arg(long)]
    with_programs: bool,
    /// Sign with this SSH key
    #[arg(long, value_name = "KEY")]
    sign: Option<PathBuf>,
}

impl Seal {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let signer = self.sign.as_deref().map(Signer::read).transpose()?;
        let sealer = Sealer {
            suites: &self.suite,
            runs: &self.runs,
            with_programs: self.with_programs,
            signer: signer.as_ref(),
            interrupt: cx.interrupt(),
        };
        let sealed = sealer.seal(cx.store()?, &self.output)?;
        if let Some(first) = sealed.left_out.first()
            && self.runs.is_empty()
            && self.suite.is_empty()
        {
            let count = counted(sealed.left_out.len() as u64, "run");
            note(format_args!(
                "left out {count} that no verdict needs or that are incomplete, such as `{first}`"
            ));
        }
        let mut text = String::new();
        for (suite, headline) in &sealed.suites {
            writeln!(text, "suite `{suite}`: {headline}")?;
        }
        writeln!(
            text,
            "sealed {} in {} ({}), {} programs\nSHA-256 {}",
            counted(sealed.runs as u64, "run"),
            self.output.display(),
            HumanBytes(sealed.bytes),
            if self.with_programs { "with" } else { "without" },
            sealed.sha256
        )?;
        sealed.signed_by.iter().try_for_each(|key| writeln!(text, "signed by {key}"))?;
        cx.print(&sealed, text).map(|()| Exit::Fine)
    }
}

/// Check a bundle's hashes and signature, and count its verdicts again
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 the bundle is consistent, whatever its verdict; 1 it has a flaw; 2 it cannot be read.
Examples:
  tracedb audit evidence.zip
  tracedb audit evidence.zip --key author.pub --program zork1.z3")]
pub struct Audit {
    /// What `seal` wrote
    #[arg(value_name = "FILE.zip")]
    bundle: PathBuf,
    /// Require a signature by this key: a .pub file or a SHA256: fingerprint; may be given again
    #[arg(long, value_name = "KEY")]
    key: Vec<PathBuf>,
    /// Your own copy of a program, or its folder, to replay its runs; may be given again
    #[arg(long, value_name = "FILE")]
    program: Vec<PathBuf>,
    /// Also replay the runs whose programs are in the bundle
    #[arg(long)]
    replay: bool,
}

impl Audit {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let mut keys = TrustedKeys::default();
        self.key.iter().try_for_each(|key| keys.add(key))?;
        let programs = self.program.iter().map(|it| Ok((it.display().to_string(), files_at(it)?)));
        let auditor = Auditor {
            keys: &keys,
            programs: &programs.collect::<Result<Vec<_>>>()?,
            replays_included: self.replay,
            load: tracedb::load_machine,
            interrupt: cx.interrupt(),
        };
        let audit = auditor.audit(&self.bundle)?;
        cx.print(&audit, &audit).map(|()| Exit::fine_if(audit.consistent))
    }
}

/// A file, or every file under a folder.
fn files_at(path: &Path) -> Result<Vec<Arc<[u8]>>> {
    const FOLDER_BYTES_MAX: usize = 256 << 20;
    let (mut waiting, mut files, mut bytes) = (vec![path.to_owned()], Vec::new(), 0);
    while let Some(next) = waiting.pop() {
        if !next.is_dir() {
            let file = read_file(&next)?;
            bytes += file.len();
            let most = FOLDER_BYTES_MAX >> 20;
            anyhow::ensure!(
                bytes <= FOLDER_BYTES_MAX,
                "{}: the limit is {most} MB",
                path.display()
            );
            files.push(file.into());
            continue;
        }
        for entry in next.read_dir().with_context(|| next.display().to_string())? {
            let entry = entry?;
            // A link to a folder could lead in a circle.
            if entry.file_type()?.is_dir() || entry.path().is_file() {
                waiting.push(entry.path());
            }
        }
    }
    Ok(files)
}
