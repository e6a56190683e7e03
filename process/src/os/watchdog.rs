//! Clears up after a recorder that is killed.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tracedb_model::{Error, Result};

/// Reads the live process groups, one list a line, and clears up once the recorder is gone.
/// `$1` is how the marks of its programs begin, and `$2` is its scratch folder.
const WATCHDOG_SCRIPT: &str = r#"
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
for round in 1 2 3 4 5 6 7 8; do
    marked=$(grep -l "^Max file locks  *$1" /proc/[0-9]*/limits)
    [ -n "$marked" ] || break
    for file in $marked; do file=${file#/proc/}; kill -s KILL "${file%/limits}"; done
done
rm -rf -- "$2"
"#;

/// A shell that kills every recorded program if this process dies without doing so.
pub(crate) struct Watchdog {
    shell: std::process::Child,
    groups: Mutex<BTreeSet<u32>>,
    /// Twelve digits. Six more make the mark of one program.
    mark_prefix: u64,
    folder: tempfile::TempDir,
}

impl Watchdog {
    /// Recordings that overlap share one.
    pub(crate) fn shared() -> Result<Arc<Self>> {
        static SHARED: Mutex<Weak<Watchdog>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(watchdog) = shared.upgrade() {
            return Ok(watchdog);
        }
        let folder = std::path::absolute(std::env::temp_dir())
            .and_then(|parent| tempfile::Builder::new().prefix("tracedb-").tempdir_in(parent))
            .map_err(|cause| Error::io("a temporary folder", cause))?;
        let random = RandomState::new().hash_one(folder.path());
        let mark_prefix = 100_000_000_000 + random % 900_000_000_000;
        let shell = Command::new("/bin/sh")
            .args(["-c", WATCHDOG_SCRIPT, "tracedb-watchdog", &mark_prefix.to_string()])
            .arg(folder.path())
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(|cause| Error::io("/bin/sh", cause))?;
        let watchdog = Arc::new(Self { shell, groups: Mutex::default(), mark_prefix, folder });
        *shared = Arc::downgrade(&watchdog);
        Ok(watchdog)
    }

    /// A folder that goes away with the recorder.
    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// A number that no other program has.
    pub(super) fn new_mark(&self) -> u64 {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        self.mark_prefix * 1_000_000 + COUNT.fetch_add(1, Relaxed) % 1_000_000
    }

    /// Changes the list of process groups to kill.
    pub(super) fn update(&self, change: impl FnOnce(&mut BTreeSet<u32>) -> bool) {
        let mut groups = self.groups.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut groups);
        let list: String = groups.iter().map(|group| format!("{group} ")).collect();
        // If someone has killed the watchdog, the recorder still clears up after itself.
        let _ = self.shell.stdin.as_ref().map(|mut pipe| pipe.write_all((list + "\n").as_bytes()));
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.shell.kill().and_then(|()| self.shell.wait());
    }
}
