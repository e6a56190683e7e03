//! Judges an input as a case of a set would be, and shrinks one. Its runs go to scratch stores.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use tempfile::TempDir;
use tracedb_explorer::{Form, Halt};
use tracedb_model::{Error, ErrorKind, Result};
use tracedb_query::diff::{Difference, Edition, Options, unwatched_symbols};
use tracedb_recorder::Monitor;
use tracedb_replayer::{InputForm, Shrink};
use tracedb_store::{NewRun, Run, Store};

use super::bag::{Catch, is_same};
use super::filing::STEM;
use crate::basis::Case;
use crate::judge::{Judge, Wanted, case_options};
use crate::parallel::locked;
use crate::runs::Job;
use crate::side::{Role, Side};
use crate::suite::Set;
use crate::survey::{Names, Survey, WATCHED_TAG};
use crate::verify::Verification;

/// A scratch store is thrown away after this many inputs, so that it stays small.
const INPUTS_PER_STORE: u32 = 64;

pub enum Judged {
    Same,
    Differs {
        first: Box<Difference>,
        original: Run,
    },
    /// With the cause.
    Unknown(String),
}

/// An input that has failed, as small as it could be made.
pub struct Small {
    pub text: Vec<u8>,
    pub first: Difference,
    pub is_minimal: bool,
    /// It failed once, and not when it was judged again.
    pub is_unsteady: bool,
}

struct Scratch {
    store: Store,
    inputs: u32,
    _folder: TempDir,
}

impl Scratch {
    fn new() -> Result<Self> {
        let folder = tempfile::tempdir().map_err(|cause| Error::io("a scratch folder", cause))?;
        Ok(Self {
            store: Store::create(folder.path().join("trials.db"))?,
            inputs: 0,
            _folder: folder,
        })
    }
}

pub struct Bench<'a> {
    verification: &'a Verification<'a>,
    survey: &'a Survey,
    judge: &'a Judge<'a>,
    set: &'a Set,
    pub form: Form,
    /// The name that each input has, which says how it is read.
    file: String,
    /// Those that no thread is using.
    scratches: Mutex<Vec<Scratch>>,
    /// By role, the symbols that the other side reports in some trial and in no case.
    further_watches: Mutex<[Names; 2]>,
}

impl<'a> Bench<'a> {
    pub fn new(
        verification: &'a Verification,
        survey: &'a Survey,
        judge: &'a Judge,
        set: &'a Set,
        form: Form,
    ) -> Self {
        let file = format!("{STEM}.{}", form.extension());
        Self {
            verification,
            survey,
            judge,
            set,
            form,
            file,
            scratches: Mutex::default(),
            further_watches: Mutex::default(),
        }
    }

    fn record(&self, side: &Side, store: &Store, name: &str, text: &[u8]) -> Result<Run> {
        // A lenient mode stands in for a side, and watches what that does.
        let plain = self.set.sides().find(|plain| plain.role == side.role);
        let mut watches = self.survey.watched(plain.map_or(side, |plain| &**plain));
        watches.extend(locked(&self.further_watches)[side.role as usize].iter().cloned());
        let watches = &watches;
        let watched = serde_json::json!(watches).to_string();
        let tags = &[(WATCHED_TAG, watched.as_str())];
        let job =
            Job { store, name, tags, case_file: Path::new(&self.file), case_text: text, watches };
        self.verification.prepared(side).source.record(&job)?;
        store.run(name)
    }

    /// By the lenient modes of the set that is named, and without its assertions.
    pub fn judge(&self, text: &[u8], set: &str) -> Result<Judged> {
        let spare = locked(&self.scratches).pop().filter(|it| it.inputs < INPUTS_PER_STORE);
        let mut scratch = spare.map_or_else(Scratch::new, Ok)?;
        scratch.inputs += 1;
        let file = self.file.clone();
        let case = Case { set: set.to_owned(), name: STEM.to_owned(), file, sha256: String::new() };
        let provide =
            |wanted: &Wanted| self.record(wanted.side, &scratch.store, wanted.label, text);
        let mut failure = self.judge.first_failure(&case, &provide);
        if failure.is_err() && self.watch_more(&scratch.store).unwrap_or(false) {
            failure = self.judge.first_failure(&case, &provide);
        }
        let judged = match failure {
            Ok(None) => Judged::Same,
            Ok(Some((first, original))) => Judged::Differs { first: Box::new(first), original },
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => Judged::Unknown(error.to_string()),
        };
        // Ctrl-C reaches outside programs too, and their deaths are no difference.
        if self.verification.verifier.interrupt.load(Ordering::Relaxed) {
            return Err(Error::interrupted());
        }
        locked(&self.scratches).push(scratch);
        Ok(judged)
    }

    /// Says whether the store's last runs lack a symbol that later ones will have.
    fn watch_more(&self, store: &Store) -> Result<bool> {
        let [original, remake] = Role::BOTH.map(|role| store.run(role.name()));
        let rules = self.verification.plan.sources.suite.rules.all.clone();
        let options = Options { rules, ..Options::default() };
        let unwatched = unwatched_symbols(&original?, &remake?, &options)?;
        let lacks_any = unwatched.iter().any(|names| !names.is_empty());
        for (watches, names) in locked(&self.further_watches).iter_mut().zip(unwatched) {
            watches.extend(names);
        }
        Ok(lacks_any)
    }

    /// Once `halt` is due, the input so far will do. A catch is never dropped: at worst it stays whole.
    pub fn shrink(&self, catch: &Catch, halt: Halt) -> Small {
        let mut whole = Small {
            text: catch.whole.to_file(self.form),
            first: catch.first.clone(),
            is_minimal: false,
            is_unsteady: false,
        };
        // Shrinking knows nothing of lenient modes, by which the small input may pass.
        let shrunk = self.try_to_shrink(catch, halt).and_then(|small| match small {
            Some(small) if self.fails(&small.text)? => Ok(Some(small)),
            _ => Ok(None),
        });
        if let Ok(Some(small)) = shrunk {
            return small;
        }
        if !halt.interrupt.load(Ordering::Relaxed) {
            whole.is_unsteady = self.fails(&whole.text).is_ok_and(|fails| !fails);
        }
        whole
    }

    fn fails(&self, text: &[u8]) -> Result<bool> {
        Ok(matches!(self.judge(text, &self.set.name)?, Judged::Differs { .. }))
    }

    fn try_to_shrink(&self, catch: &Catch, halt: Halt) -> Result<Option<Small>> {
        let Verification { verifier, plan, .. } = self.verification;
        let scratch = Scratch::new()?;
        let text = catch.script.to_file(self.form);
        let Some(original) = &self.set.original else { return Ok(None) };
        let sides = [original, &self.set.remake];
        let [left, right] =
            sides.map(|side| self.record(side, &scratch.store, side.role.name(), &text));
        let runs = [&left?, &right?];
        let recorders = sides.map(|side| {
            move |store: &Store, new: NewRun, _: &[Vec<u8>], lines: &[Vec<u8>]| {
                self.record(side, store, &new.name, &file_of(lines)).map(drop)
            }
        });
        let form = match self.form {
            Form::Lines => InputForm::Lines,
            Form::Movie => InputForm::Movie(catch.script.to_movie()),
        };
        let terms = (self.survey, Edition::Second);
        let is_late = AtomicBool::new(false);
        let shrunk = verifier.replayer.shrink(&Shrink {
            runs,
            recorders: recorders.each_ref().map(|record| Some(record as _)),
            options: &case_options(&plan.sources, self.set, terms, runs.map(Some), runs),
            form: &form,
            is_same: Some(is_same),
            monitor: Monitor { interrupt: Some(&is_late), on_trace: None },
            on_try: &|_, _| is_late.store(halt.is_due(), Ordering::Relaxed),
        })?;
        Ok(shrunk.map(|it| Small {
            text: file_of(&it.input),
            first: it.first,
            is_minimal: it.minimal,
            is_unsteady: false,
        }))
    }
}

fn file_of(lines: &[Vec<u8>]) -> Vec<u8> {
    lines.iter().flat_map(|line| line.iter().chain(b"\n")).copied().collect()
}
