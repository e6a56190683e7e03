//! `tracedb record dos`.

use std::any::Any;
use std::ffi::OsString;
use std::io::Write;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use tracedb_dos::{Date, DosMachine, Processor, Settings, Setup, Time};
use tracedb_model::Symbols;
use tracedb_store::RunInfo;

use super::dos_script::Script;
use super::{Naming, Observing, key_and_value, record_machine};
use crate::cli::Context;
use crate::cli::output::{counted, note, read_file};

/// Leaves 60 KB for resident programs.
const PSP_ABOVE_DRIVERS: u16 = 0x1000;

/// Run a DOS program on a PC with no window, and record it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tracedb record dos GAME.EXE --input play.script --name original
  tracedb record dos SORT.EXE --stdin WORDS.TXT --name sorted -- /R")]
pub struct Args {
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    launch: Launch,
    /// Write the files that the program wrote into this folder afterwards; it may be the root
    #[arg(long, value_name = "DIR")]
    files_out: Option<PathBuf>,
    #[command(flatten)]
    observing: Observing,
}

/// The flags that decide what a DOS program does.
#[derive(clap::Args)]
pub struct Launch {
    /// The COM or EXE file
    program: PathBuf,
    /// The folder that is drive C, and is only read [default: the program's]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// A file for standard input, as with `<`
    #[arg(long, value_name = "FILE")]
    stdin: Option<PathBuf>,
    /// A script of keys, clicks and waits
    #[arg(long, value_name = "SCRIPT")]
    input: Option<PathBuf>,
    /// End the run at this step
    #[arg(long, value_name = "STEPS", default_value_t = Settings::default().limit)]
    limit: u64,
    /// A variable of the program's environment; may be given again
    #[arg(long, value_name = "NAME=VALUE", value_parser = key_and_value)]
    env: Vec<(String, String)>,
    #[command(flatten)]
    machine: MachineFlags,
    /// The program's command tail
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

#[derive(clap::Args)]
struct MachineFlags {
    /// The directory of drive C that the program starts in
    #[arg(long, value_name = "PATH", default_value = "\\", help_heading = "The machine")]
    cwd: String,
    /// A program of drive C to run first, such as a resident driver, with any arguments; may be given again
    #[arg(long, value_name = "COMMAND", help_heading = "The machine")]
    before: Vec<String>,
    /// The processor
    #[arg(long, value_parser = ["8086", "80186"], default_value = "80186", help_heading = "The machine")]
    cpu: String,
    /// The steps in a second of machine time
    #[arg(long, value_name = "STEPS", default_value_t = Settings::default().speed, help_heading = "The machine")]
    speed: NonZeroU32,
    /// The date at step 0
    #[arg(long, default_value_t = Date::default(), help_heading = "The machine")]
    date: Date,
    /// The time of day at step 0
    #[arg(long, default_value_t = Time::default(), help_heading = "The machine")]
    time: Time,
    /// The version that DOS reports
    #[arg(long, value_name = "X.YY", value_parser = version, default_value = "5.00", help_heading = "The machine")]
    dos_version: [u8; 2],
    /// The segment of the program's PSP, to match another emulator's addresses [default: 01DD, or 1000 with --before]
    #[arg(long, value_name = "HEX", value_parser = segment, help_heading = "The machine")]
    psp: Option<u16>,
    /// The segment that `dgroup:` addresses lie in [default: found by a trial run]
    #[arg(long, value_name = "HEX", value_parser = segment, help_heading = "The machine")]
    dgroup: Option<u16>,
    /// Report DOS/V and Shift JIS
    #[arg(long, help_heading = "The machine")]
    dosv: bool,
    /// A FONTX2 font for the DOS/V services, which implies --dosv; may be given again
    #[arg(long, value_name = "FILE", help_heading = "The machine")]
    font: Vec<PathBuf>,
}

fn segment(text: &str) -> Result<u16, &'static str> {
    let digits = text.trim_start_matches("0x").trim_end_matches(['h', 'H']);
    u16::from_str_radix(digits, 16).or(Err("write up to four hexadecimal digits, such as 01DD"))
}

fn version(text: &str) -> Result<[u8; 2], &'static str> {
    let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
    let numbers = major.parse().ok().zip(format!("{minor:0<2}").parse().ok());
    numbers.map(Into::into).ok_or("write it as 3.30 or 6.22")
}

impl Launch {
    /// All but the script.
    pub fn setup(&self, cx: &Context) -> Result<Setup> {
        let mut setup = Setup::open(&self.program, self.root.as_deref())?;
        // The store changes from run to run, so the program must not see it.
        setup.root.iter_mut().for_each(|root| root.hide(cx.db()));
        let (settings, flags) = (&mut setup.settings, &self.machine);
        let variables = self.env.iter().map(|(name, value)| (name.to_uppercase(), value.clone()));
        settings.environment.extend(variables);
        (settings.arguments, settings.limit) = (self.arguments.join(" "), self.limit);
        settings.directory.clone_from(&flags.cwd);
        settings.processor = if flags.cpu == "8086" { Processor::I8086 } else { Processor::I80186 };
        (settings.speed, settings.date, settings.time) = (flags.speed, flags.date, flags.time);
        (settings.dos_version, settings.dosv) = (flags.dos_version, flags.dosv);
        settings.before.clone_from(&flags.before);
        let psp = if flags.before.is_empty() { settings.psp } else { PSP_ABOVE_DRIVERS };
        (settings.psp, settings.dgroup) = (flags.psp.unwrap_or(psp), flags.dgroup);
        for path in &flags.font {
            setup.add_font(read_file(path)?).with_context(|| path.display().to_string())?;
        }
        if let Some(path) = &self.stdin {
            setup.set_stdin(read_file(path)?);
        }
        Ok(setup)
    }

    pub fn script(&self, setup: &mut Setup, symbols: &Symbols) -> Result<Script> {
        Script::read(self.input.as_deref(), |text| {
            let lines = setup.add_script(text, symbols)?.into_iter();
            Ok(lines.map(|(number, text)| (number, text.to_owned())).collect())
        })
    }

    pub fn start(&self, setup: &Setup) -> Result<DosMachine> {
        setup.start().with_context(|| self.program.display().to_string())
    }
}

impl Args {
    pub fn record(self, cx: &Context) -> Result<RunInfo> {
        let mut setup = self.launch.setup(cx)?;
        let new = self.observing.apply(self.naming.new_run(), &self.launch.start(&setup)?)?;
        setup.add_hooks(&new.symbols);
        let script = self.launch.script(&mut setup, &new.symbols)?;
        if let Some(folder) = &self.files_out {
            std::fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
        }
        let machine = Box::new(self.launch.start(&setup)?);
        let (run, machine) = record_machine(cx, new, machine, script.asked())?;
        let machine: &DosMachine =
            (&*machine as &dyn Any).downcast_ref().context("a DOS machine")?;
        if let Some(folder) = &self.files_out {
            for (path, bytes) in machine.written_files() {
                write_out(folder, path, &bytes)
                    .with_context(|| format!("{}: {path}", folder.display()))?;
            }
        }
        if !cx.is_batch {
            self.advise(machine, &run, &script);
            script.require_success(cx, &run, 0)?;
        }
        Ok(run)
    }

    fn advise(&self, machine: &DosMachine, run: &RunInfo, script: &Script) {
        for name in machine.unfired_hooks() {
            note(format_args!("the hook `{name}` never fired: check its address"));
        }
        let (missing, written) = (machine.missing(), machine.written_files().count() as u64);
        if let Some(first) = missing.iter().min_by_key(|used| used.first_step) {
            let (things, what) = (counted(missing.len() as u64, "thing"), first.what);
            note(format_args!(
                "the program used {things} that the machine lacks, first {what}: see `tracedb probe`"
            ));
        }
        if written > 0 && self.files_out.is_none() {
            note(format_args!(
                "the program wrote {}: --files-out DIR saves them",
                counted(written, "file")
            ));
        }
        let has_failed =
            machine.outcome().is_some_and(|outcome| outcome.status == DosMachine::SCRIPT_FAILED);
        if run.outcome.as_ref().is_some_and(|end| end.status == "limit") && machine.is_waiting() {
            note(format_args!(
                "{}: the limit ended the run within this line",
                script.place(run.turns)
            ));
        } else if run.turns < script.len() && !has_failed {
            note(format_args!("{}: the run ended before this line", script.place(run.turns + 1)));
        }
    }
}

/// Writes a guest's file under `folder`, and through no link that leads out of it.
fn write_out(folder: &Path, guest_path: &str, bytes: &[u8]) -> Result<()> {
    let top = folder.canonicalize()?;
    let (directories, name) = guest_path.rsplit_once('\\').unwrap_or(("", guest_path));
    let mut place = top.clone();
    for directory in directories.split_terminator('\\') {
        // A second folder whose name differs only in case would hide the first from the next run.
        let names = place.read_dir()?.flatten().map(|entry| entry.file_name());
        let existing = names.filter(|name| name.eq_ignore_ascii_case(directory)).min();
        place.push(existing.unwrap_or_else(|| OsString::from(directory)));
        std::fs::create_dir_all(&place)?;
        ensure!(place.canonicalize()?.starts_with(&top), "a link leads out of the folder");
    }
    // Renaming replaces a link, where writing would follow it.
    let mut file =
        tempfile::Builder::new().make_in(&place, |path| std::fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(place.join(name))?;
    Ok(())
}
