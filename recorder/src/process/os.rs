//! All that depends on the platform: pipes and terminals, a look through `/proc` at what a program
//! waits for, and the killing of its descendants. Without `/proc`, a program's activity is unknown
//! and only its process group is killed.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl, open};
use nix::poll::{PollFd, PollFlags, poll};
#[cfg(target_os = "linux")]
use nix::sys::resource;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::stat::Mode;
use nix::sys::termios::{self, LocalFlags, OutputFlags, SetArg};
use nix::unistd::{Pid, setpgid, setsid, ttyname};
use nix::{libc, pty};
use tracedb_model::{Error, Result};

use super::activity::{Activity, Wait};
use super::reply::{Exit, Output};

const BLOCK_BYTES: usize = 1 << 16;
/// A terminal silently drops the rest of a longer line.
const TERMINAL_LINE_BYTES: usize = 4095;
const END_OF_FILE_KEY: u8 = 4;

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
pub(super) struct Watchdog {
    shell: std::process::Child,
    groups: Mutex<BTreeSet<u32>>,
    /// Twelve digits. Six more make the mark of one program.
    mark_prefix: u64,
    folder: tempfile::TempDir,
}

impl Watchdog {
    /// Recordings that overlap share one.
    pub(super) fn shared() -> Result<Arc<Self>> {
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

    /// A private folder that goes away with the recorder.
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn update(&self, change: impl FnOnce(&mut BTreeSet<u32>) -> bool) {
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

/// A running program, in a process group of its own. Dropping it kills it with all its descendants.
pub(super) struct Child {
    process: std::process::Child,
    input: Option<File>,
    unsent: Vec<u8>,
    /// The program's own end of its input, which shows whether it has taken what was sent.
    far_input: File,
    /// Standard output and standard error, until each ends.
    outputs: [Option<File>; 2],
    block: Vec<u8>,
    is_terminal: bool,
    /// The `syscall` file of the only thread that can run, and how it begins while that one reads.
    lone_reader: Option<(File, String)>,
    /// Every descendant inherits this as its limit on file locks, which Linux keeps and ignores.
    /// So one can be found even after it has left the group and lost its parent.
    mark: u64,
    earlier_processes: BTreeSet<i32>,
    is_killed: bool,
    watchdog: Arc<Watchdog>,
}

impl Child {
    pub(super) fn start(
        mut command: Command,
        is_terminal: bool,
        watchdog: Arc<Watchdog>,
    ) -> io::Result<Self> {
        static STARTED: AtomicU64 = AtomicU64::new(0);
        let mark = watchdog.mark_prefix * 1_000_000 + STARTED.fetch_add(1, Relaxed) % 1_000_000;
        let ((far_input, input), (output, far_output)) = if is_terminal {
            let (master, slave) = open_terminal()?;
            ((slave.try_clone()?, master.try_clone()?), (master, slave))
        } else {
            (open_pipe()?, open_pipe()?)
        };
        let (errors, far_errors) = open_pipe()?;
        fcntl(&input, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let terminal = is_terminal.then(|| ttyname(&far_input)).transpose()?;
        let terminal =
            terminal.map(|path| CString::new(path.into_os_string().into_vec())).transpose()?;
        command.stdin(far_input.try_clone()?).stdout(far_output).stderr(far_errors);
        let detach = move || {
            if let Some(path) = &terminal {
                // The first terminal that a session opens becomes its own.
                setsid()?;
                open(path.as_c_str(), OFlag::O_RDWR, Mode::empty())?;
            } else {
                // Linux schedules sessions apart, and the recorder could not yield to another.
                setpgid(Pid::from_raw(0), Pid::from_raw(0))?;
            }
            #[cfg(target_os = "linux")]
            let _ =
                resource::setrlimit(resource::Resource::RLIMIT_LOCKS, mark, libc::RLIM_INFINITY);
            Ok(())
        };
        // SAFETY: between fork and exec the closure only makes system calls, and allocates nothing.
        unsafe { command.pre_exec(detach) };
        let earlier_processes = numbered_entries("/proc").collect();
        let process = command.spawn()?;
        watchdog.update(|groups| groups.insert(process.id()));
        Ok(Self {
            process,
            input: Some(input),
            unsent: Vec::new(),
            far_input,
            outputs: [Some(output), Some(errors)],
            block: vec![0; BLOCK_BYTES],
            is_terminal,
            lone_reader: None,
            mark,
            earlier_processes,
            is_killed: false,
            watchdog,
        })
    }

    pub(super) fn send(&mut self, line: &[u8]) -> Result<()> {
        if self.is_terminal && line.len() > TERMINAL_LINE_BYTES {
            let most = TERMINAL_LINE_BYTES;
            return Err(Error::limit(format!("a terminal takes lines of at most {most} bytes")));
        }
        self.unsent.extend_from_slice(line);
        self.unsent.push(if self.is_terminal { b'\r' } else { b'\n' });
        self.flush()
    }

    pub(super) fn close_input(&mut self) -> Result<()> {
        if self.is_terminal {
            self.unsent.push(END_OF_FILE_KEY);
        } else {
            self.input = None;
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        match self.input.as_ref().map(|mut input| input.write(&self.unsent)) {
            Some(Ok(length)) => drop(self.unsent.drain(..length)),
            Some(Err(cause)) if !is_passing(&cause) => {
                return Err(Error::io("the program's input", cause));
            }
            _ => {}
        }
        Ok(())
    }

    /// Waits up to `pause` for output, takes what there is, and says whether there was any.
    pub(super) fn exchange(&mut self, pause: Duration, output: &mut Output) -> Result<bool> {
        if !self.unsent.is_empty() {
            self.flush()?;
        }
        let ready = readable(self.outputs.iter().flatten(), pause)?;
        let streams = self.outputs.iter_mut().zip([&mut output.stdout, &mut output.stderr]);
        let mut has_read = false;
        for (index, (stream, bytes)) in streams.filter(|(stream, _)| stream.is_some()).enumerate() {
            let Some(file) = stream.as_mut().filter(|_| ready & (1 << index) != 0) else {
                continue;
            };
            match file.read(&mut self.block) {
                Ok(length @ 1..) => {
                    bytes.extend_from_slice(&self.block[..length]);
                    has_read = true;
                }
                Err(cause) if is_passing(&cause) => {}
                // A terminal that has hung up gives an error where a pipe gives its end.
                _ => *stream = None,
            }
        }
        Ok(has_read)
    }

    pub(super) fn has_closed_output(&self) -> bool {
        self.outputs.iter().all(Option::is_none)
    }

    pub(super) fn has_unread_input(&self) -> Result<bool> {
        Ok(!self.unsent.is_empty() || readable([&self.far_input], Duration::ZERO)? != 0)
    }

    pub(super) fn exit(&mut self) -> Result<Option<Exit>> {
        let status = self.process.try_wait().map_err(|cause| Error::io("the program", cause))?;
        Ok(status.map(|status| match status.signal() {
            None => Exit::Code(status.code().unwrap_or_default()),
            Some(number) => Exit::Signal(
                Signal::try_from(number)
                    .map_or(format!("signal {number}"), |name| name.to_string()),
            ),
        }))
    }

    /// Whether [`Child::activity`] is likely to take just one system call.
    pub(super) fn is_quick_to_watch(&self) -> bool {
        self.lone_reader.is_some()
    }

    /// With `is_expected`, a lone reader is trusted not to have started threads or children.
    pub(super) fn activity(&mut self, is_expected: bool) -> Result<Activity> {
        // A write to a pipe wakes its reader before it returns. A terminal does so a little later.
        if !self.unsent.is_empty() || self.is_terminal && self.has_unread_input()? {
            return Ok(Activity::Working);
        }
        if let Some((file, reading)) = &self.lone_reader {
            let mut call = [0; 32];
            let length = file.read_at(&mut call, 0).unwrap_or(0);
            if call[..length].starts_with(b"running") {
                return Ok(Activity::Working);
            } else if is_expected && call[..length].starts_with(reading.as_bytes()) {
                return Ok(Activity::Reading);
            }
        }
        self.lone_reader = None;
        if self.has_unread_input()? {
            return Ok(Activity::Working);
        }
        Ok(self.survey().unwrap_or_else(|cause| {
            let root = self.process.id();
            let is_shown = Path::new(&format!("/proc/{root}/task/{root}/children")).exists()
                && Path::new("/proc/self/syscall").exists();
            // If these files exist, the one that was missed is of a thread that has just ended.
            let is_hidden = !is_shown || cause.kind() == ErrorKind::PermissionDenied;
            if is_hidden { Activity::Unknown } else { Activity::Working }
        }))
    }

    /// Looks at every thread of the program and of its descendants.
    fn survey(&mut self) -> io::Result<Activity> {
        let input = self.far_input.metadata()?;
        let threads = threads_under(self.process.id())?;
        let waits = threads.iter().map(|(folder, _)| wait_of(folder, &input));
        let waits = waits.collect::<io::Result<Vec<_>>>()?;
        let activity = Activity::of(&waits);
        // They were looked at in turn, so they slept all at once only if none has run meanwhile.
        if activity == Activity::Working || threads != threads_under(self.process.id())? {
            return Ok(Activity::Working);
        }
        let mut awake = threads.iter().zip(waits).filter(|(_, wait)| *wait != Wait::Child);
        if let (Some(((folder, _), Wait::Input(call))), None) = (awake.next(), awake.next()) {
            self.lone_reader = Some((File::open(format!("{folder}/syscall"))?, call));
        }
        Ok(activity)
    }

    pub(super) fn kill(&mut self) {
        if std::mem::replace(&mut self.is_killed, true) {
            return;
        }
        let _ = killpg(Pid::from_raw(self.process.id() as i32), Signal::SIGKILL);
        let _ = self.process.wait();
        // A marked process may fork as it is found, so the search goes on until none is new.
        let (mut seen, mark) = (std::mem::take(&mut self.earlier_processes), self.mark.to_string());
        let is_marked = |pid: &i32| {
            fs::read_to_string(format!("/proc/{pid}/limits")).is_ok_and(|text| text.contains(&mark))
        };
        let mut killed = Vec::new();
        loop {
            let count = killed.len();
            for pid in numbered_entries("/proc").filter(|&pid| seen.insert(pid)).filter(is_marked) {
                let _ = kill(Pid::from_raw(pid), Signal::SIGKILL);
                killed.push(pid);
            }
            if killed.len() == count {
                break;
            }
        }
        for _ in 0..1000 {
            killed.retain(|pid| is_alive(&format!("/proc/{pid}")));
            if killed.is_empty() {
                break;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        self.watchdog.update(|groups| groups.remove(&self.process.id()));
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

fn open_pipe() -> io::Result<(File, File)> {
    let (reader, writer) = io::pipe()?;
    Ok((OwnedFd::from(reader).into(), OwnedFd::from(writer).into()))
}

/// With no echo and no added carriage returns, a reply is exactly what the program wrote.
fn open_terminal() -> io::Result<(File, File)> {
    let size = pty::Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
    let pty::OpenptyResult { master, slave } = pty::openpty(&size, None)?;
    fcntl(&master, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    fcntl(&slave, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
    let mut modes = termios::tcgetattr(&slave)?;
    modes.local_flags.remove(LocalFlags::ECHO);
    modes.output_flags.remove(OutputFlags::OPOST);
    termios::tcsetattr(&slave, SetArg::TCSANOW, &modes)?;
    Ok((master.into(), slave.into()))
}

fn is_passing(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// A bit for each file that can be read, or has ended.
fn readable<'a>(files: impl IntoIterator<Item = &'a File>, pause: Duration) -> Result<u32> {
    let mut polled: Vec<_> =
        files.into_iter().map(|file| PollFd::new(file.as_fd(), PollFlags::POLLIN)).collect();
    while let Err(cause) = poll(&mut polled, pause.as_millis() as u16) {
        if cause != nix::Error::EINTR {
            return Err(Error::io("waiting for the program", cause));
        }
    }
    Ok(polled.iter().rfold(0, |bits, file| bits << 1 | u32::from(file.any() != Some(false))))
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn is_alive(folder: &str) -> bool {
    let stat = fs::read(format!("{folder}/stat")).unwrap_or_default();
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    !matches!(after_name.get(1), None | Some(b'Z' | b'X'))
}

/// Each thread's folder in `/proc`, and a text that changes whenever it runs.
fn threads_under(root: u32) -> io::Result<Vec<(String, String)>> {
    let (mut threads, mut processes) = (Vec::new(), vec![root.to_string()]);
    while let Some(process) = processes.pop() {
        for entry in fs::read_dir(format!("/proc/{process}/task"))? {
            let folder = entry?.path().display().to_string();
            let children = fs::read_to_string(format!("{folder}/children"))?;
            processes.extend(children.split_whitespace().map(str::to_owned));
            let runs = fs::read_to_string(format!("{folder}/schedstat")).unwrap_or_default();
            threads.push((folder, runs));
        }
    }
    Ok(threads)
}

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
fn wait_of(_thread: &str, _input: &fs::Metadata) -> io::Result<Wait> {
    Err(ErrorKind::PermissionDenied.into())
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn wait_of(thread: &str, input: &fs::Metadata) -> io::Result<Wait> {
    let text = fs::read_to_string(format!("{thread}/syscall"))?;
    let words: Vec<&str> = text.split_whitespace().collect();
    let Some(Ok(call @ 0..)) = words.first().map(|word| word.parse::<libc::c_long>()) else {
        return Ok(if text.starts_with('r') || is_alive(thread) {
            Wait::Busy
        } else {
            Wait::Child
        });
    };
    let argument = |index: usize| {
        words.get(index + 1).and_then(|word| tracedb_model::parse_number(word)).unwrap_or(0)
    };
    let file = |fd: u64| fs::metadata(format!("{thread}/fd/{}", fd as i32)).ok();
    let own_terminal = nix::sys::stat::makedev(5, 0);
    let is_input = |fd: u64| {
        file(fd).is_some_and(|file| {
            (file.dev(), file.ino()) == (input.dev(), input.ino()) || file.rdev() == own_terminal
        })
    };
    // Reads `count` words of the program's memory.
    let peek = |address: u64, count: u64| -> Vec<u64> {
        let mut bytes = vec![0; if address == 0 { 0 } else { 8 * count.min(1024) as usize }];
        let _ = File::open(format!("{thread}/mem")).map(|mem| mem.read_at(&mut bytes, address));
        bytes.as_chunks().0.iter().map(|&word| u64::from_ne_bytes(word)).collect()
    };
    let millis = |index| u64::try_from(argument(index) as i32).ok().map(Duration::from_millis);
    let span = |index, tick: fn(u64) -> Duration| match peek(argument(index), 2)[..] {
        [seconds, ticks] => Duration::from_secs(seconds.min(1 << 32)).checked_add(tick(ticks)),
        _ => None,
    };
    let polls = || peek(argument(0), argument(1)).into_iter().any(is_input);
    let selects = || {
        let set = peek(argument(1), argument(0).div_ceil(64));
        (0..64 * set.len()).any(|fd| set[fd / 64] >> (fd % 64) & 1 == 1 && is_input(fd as u64))
    };
    let epolls = || {
        let info = fs::read_to_string(format!("{thread}/fdinfo/{}", argument(0) as i32));
        let info = info.unwrap_or_default();
        let watched = info.lines().filter_map(|line| line.strip_prefix("tfd:"));
        watched.filter_map(|rest| rest.split_whitespace().next()?.parse().ok()).any(is_input)
    };
    let (of_input, timer) = match call {
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice if is_input(argument(0)) => {
            return Ok(Wait::Input(format!("{call} {} ", words[1])));
        }
        libc::SYS_read | libc::SYS_readv | libc::SYS_splice => match file(argument(0)) {
            Some(file) if file.file_type().is_fifo() => return Ok(Wait::Peer),
            Some(file) if file.is_file() => return Ok(Wait::Busy),
            _ => (false, None),
        },
        libc::SYS_write | libc::SYS_writev | libc::SYS_fsync | libc::SYS_fdatasync => {
            return Ok(Wait::Busy);
        }
        libc::SYS_wait4 | libc::SYS_waitid | libc::SYS_rt_sigsuspend => return Ok(Wait::Child),
        libc::SYS_futex if argument(3) == 0 => return Ok(Wait::Peer),
        libc::SYS_nanosleep => (false, span(0, Duration::from_nanos)),
        libc::SYS_clock_nanosleep if argument(1) != 0 => return Ok(Wait::LONG_SLEEP),
        libc::SYS_clock_nanosleep => (false, span(2, Duration::from_nanos)),
        libc::SYS_ppoll => (polls(), span(2, Duration::from_nanos)),
        libc::SYS_pselect6 => (selects(), span(4, Duration::from_nanos)),
        libc::SYS_epoll_pwait => (epolls(), millis(3)),
        libc::SYS_epoll_pwait2 => (epolls(), span(3, Duration::from_nanos)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_poll => (polls(), millis(2)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_select => (selects(), span(4, Duration::from_micros)),
        #[cfg(target_arch = "x86_64")]
        libc::SYS_epoll_wait => (epolls(), millis(3)),
        _ => (false, None),
    };
    Ok(Wait::Events { of_input, timer })
}
