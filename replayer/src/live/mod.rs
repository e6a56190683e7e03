//! A machine that is driven a request at a time. All that it is given goes into an input log, so
//! the session can be kept as a run that replays.
//!
//! `drive` runs it, and `past` holds what it has been given and has done.

mod drive;
mod past;

use std::collections::BTreeMap;

use tracedb_model::{
    Depth, Error, ErrorKind, Event, GuestFolder, Hook, Input, Labels, LoggedInput, Machine,
    MachineKind, Outcome, Playback, Result, Snapshot, Step, Symbols, Trace, Turn, Value, Watch,
    near_names,
};
use tracedb_recorder::{Monitor, Recording};
use tracedb_store::{ForkPoint, NewRun, Run, RunInfo, Store};

pub use self::drive::{Drive, Driven, Halt, Until};
use self::past::Past;
use crate::{Relation, Replayer, Search};

/// Each holds the pages that differ from the one before.
const SAVES_MAX: usize = 256;
/// A search keeps the whole memory at each.
const CLUES_MAX: usize = 32;
const WATCHES_MAX: usize = 10_000;

/// Lines of input, without their ends.
type Lines = Vec<Vec<u8>>;

/// A machine that lasts between requests.
pub struct Live {
    machine: Box<dyn Machine>,
    kind: MachineKind,
    folder: Option<GuestFolder>,
    trace: Trace,
    origin: Option<Origin>,
    symbols: Symbols,
    watches: Vec<Watch>,
    /// The set of labels of each signal that has one, and those sets.
    labels: (BTreeMap<String, String>, Labels),
    past: Past,
    saves: BTreeMap<String, Mark>,
    search: Option<(Search, usize)>,
}

/// The recorded position that a session began at.
struct Origin {
    run: Run,
    step: Step,
    inputs_given: u64,
}

/// A moment that a session can go back to.
#[derive(Clone)]
struct Mark {
    state: Snapshot,
    past: Past,
}

impl Replayer {
    /// A session that goes on from a step of a run, without the rest of its input log.
    pub fn go_live(
        &self,
        run: &Run,
        step: Step,
        kind: MachineKind,
        folder: Option<GuestFolder>,
    ) -> Result<Live> {
        let Playback { mut machine, inputs_given, .. } = self.seek(run, step)?;
        let mut live = Live::new(kind.load_in(&run.recipe()?, folder.as_ref())?, kind, folder)?;
        live.machine.restore(&machine.snapshot())?;
        live.origin = Some(Origin { run: run.clone(), step, inputs_given });
        (live.symbols, live.watches) = (run.symbols()?.clone(), run.watches().to_vec());
        live.past.turn = run.turn_at(step)?.0;
        live.observe(&[])?;
        live.note_standing()?;
        Ok(live)
    }

    /// Stores a session up to its present step. The session goes on.
    pub fn keep(
        &self,
        live: &Live,
        store: &Store,
        new: NewRun,
        monitor: Monitor,
    ) -> Result<RunInfo> {
        let stop = LoggedInput { step: live.machine.step().0, input: Input::Stop };
        let stop = Some(stop).filter(|_| live.past.ending.is_none());
        let own = live.past.inputs.clone().into_iter().chain(stop).map(Ok);
        let mut new = live.new_run(new);
        let log: Box<dyn Iterator<Item = _> + Send> = match &live.origin {
            Some(origin) if origin.can_be_shared_by(&new, &*live.machine)? => {
                let mut recording = self.record_up_to(&origin.run, origin.step, new, monitor)?;
                recording.playback.follow(own)?;
                return live.finish_kept(recording);
            }
            Some(Origin { run, step, inputs_given }) => {
                new.fork_of = Some(ForkPoint { run: run.name().to_owned(), step: (*step).0 });
                Box::new(run.inputs(0).take(*inputs_given as usize).chain(own))
            }
            None => Box::new(own),
        };
        let playback = Playback::new(self.load_recipe(&live.machine.recipe())?, log)?;
        live.finish_kept(Recording::start(store, new, playback, monitor)?)
    }
}

impl Origin {
    /// Whether the run has stored its past just as `new` would.
    fn can_be_shared_by(&self, new: &NewRun, machine: &dyn Machine) -> Result<bool> {
        let (run, recipe) = (&self.run, machine.recipe());
        let stored = run.store().find_run(run.name())?;
        Ok(run.info().digest.is_some()
            && stored.is_some_and(|stored| stored.info() == run.info())
            && (run.info().depth, run.watches()) == (new.depth, &new.watches)
            && *run.symbols()? == new.symbols
            && (run.files().len(), run.settings()?) == (recipe.files.len(), recipe.settings))
    }
}

impl Live {
    /// A session at step 0.
    pub fn new(
        machine: Box<dyn Machine>,
        kind: MachineKind,
        folder: Option<GuestFolder>,
    ) -> Result<Self> {
        let mut live = Self {
            machine,
            kind,
            folder,
            trace: Trace::default(),
            origin: None,
            symbols: Symbols::default(),
            watches: Vec::new(),
            labels: Default::default(),
            past: Past::default(),
            saves: BTreeMap::new(),
            search: None,
        };
        live.observe(&[])?;
        Ok(live)
    }

    pub fn kind(&self) -> &MachineKind {
        &self.kind
    }

    pub fn machine(&self) -> &dyn Machine {
        &*self.machine
    }

    pub fn symbols(&self) -> &Symbols {
        &self.symbols
    }

    pub fn watches(&self) -> &[Watch] {
        &self.watches
    }

    /// The depth of the run that it began in, if it did.
    pub fn depth(&self) -> Option<Depth> {
        self.origin.as_ref().map(|origin| origin.run.info().depth)
    }

    pub fn turn(&self) -> Turn {
        Turn(self.past.turn)
    }

    /// How the program ended, if it has.
    pub fn ending(&self) -> Option<&Outcome> {
        self.past.ending.as_ref()
    }

    /// How many events of each kind the session has seen.
    pub fn event_counts(&self) -> BTreeMap<&str, u64> {
        self.past.events.iter().map(|(kind, heard)| (kind.as_str(), heard.count)).collect()
    }

    /// The latest events of a kind.
    pub fn events(&self, kind: &str) -> impl Iterator<Item = &Event> {
        self.past.events.get(kind).into_iter().flat_map(past::Heard::latest)
    }

    /// The present value of a watch, a symbol or an expression.
    pub fn value(&self, name: &str) -> Result<Value> {
        self.machine.value(&self.expression(name)).map_err(|error| self.explain(name, error))
    }

    /// The name of a signal's present value, such as an object's.
    pub fn label(&self, name: &str) -> Option<&str> {
        let (sets, labels) = &self.labels;
        let value = self.value(name).ok()?.as_int()?.try_into().ok()?;
        labels.get(sets.get(&self.expression(name))?)?.get(&value).map(String::as_str)
    }

    pub fn poke(&mut self, name: &str, value: Value) -> Result<()> {
        self.require_running()?;
        self.value(name)?;
        let poked = self.give(Input::Poke { signal: self.expression(name), value });
        self.past.take_in(&mut self.trace, &mut Vec::new());
        poked
    }

    /// Has a symbol, each element of an array or an expression stored as a signal when the session
    /// is kept. With `name`, it is called so from now on.
    pub fn watch(&mut self, subject: &str, name: Option<&str>) -> Result<()> {
        let watches = match name {
            Some(name) => {
                vec![Watch { name: name.to_owned(), expression: self.expression(subject) }]
            }
            None if self.watches.iter().any(|watch| watch.name == subject) => return Ok(()),
            None => self.symbols.watches_for(subject),
        };
        for Watch { expression, .. } in &watches {
            self.machine.value(expression).map_err(|error| self.explain(subject, error))?;
        }
        self.add_watches(watches)
    }

    /// Adds names, with the watches and hooks among them.
    pub fn add_symbols(&mut self, newer: Symbols) -> Result<()> {
        let (watches, before) = (newer.watches(), self.symbols.clone());
        self.symbols.extend(newer);
        let added = self.prepare(Vec::new()).and_then(|_| self.add_watches(watches));
        added.inspect_err(|_| self.symbols = before)
    }

    /// Has each call of a routine from now on made an event.
    pub fn hook(&mut self, hook: Hook) -> Result<()> {
        if self.kind.hook_options.is_none() {
            return Err(Error::invalid("this machine takes no hook: run it until `pc` is there"));
        }
        let mut symbols = Symbols::default();
        symbols.insert_hook(hook);
        self.add_symbols(symbols)
    }

    /// Each takes the place of any of its name.
    fn add_watches(&mut self, newer: Vec<Watch>) -> Result<()> {
        if self.watches.len() + newer.len() > WATCHES_MAX {
            return Err(Error::limit(format!("a session may have {WATCHES_MAX} watches")));
        }
        let before = self.watches.clone();
        self.watches.splice(0..0, newer);
        self.watches.sort_by(|left, right| left.name.cmp(&right.name));
        self.watches.dedup_by(|later, earlier| later.name == earlier.name);
        self.observe(&[]).or_else(|error| {
            self.watches = before;
            self.observe(&[]).and(Err(error))
        })
    }

    /// Keeps the places of the search so far that fit the memory as it is now. A search that is
    /// begun tries `types`, or else those that suit the relation.
    pub fn search(
        &mut self,
        relation: &Relation,
        types: &[String],
        anew: bool,
    ) -> Result<(&Search, &Symbols)> {
        if self.machine.regions().is_empty() {
            return Err(Error::invalid("this machine has no memory to search"));
        }
        if anew || self.search.is_none() {
            let search = Search::new(types, [relation].into_iter(), self.machine.byte_order())?;
            self.search = Some((search, 0));
        }
        let (search, clues) = self.search.as_mut().expect("just begun");
        if *clues == CLUES_MAX {
            return Err(Error::limit(format!("a search takes {CLUES_MAX} clues: begin a new one")));
        }
        *clues += 1;
        search.narrow(&self.machine.regions(), relation);
        Ok((search, &self.symbols))
    }

    pub fn save(&mut self, name: &str) -> Result<()> {
        if self.saves.len() == SAVES_MAX && !self.saves.contains_key(name) {
            let cause = format!("a session may have {SAVES_MAX} saves: save over an old one");
            return Err(Error::limit(cause));
        }
        let mark = self.mark();
        self.saves.insert(name.to_owned(), mark);
        Ok(())
    }

    /// Goes back to a save, and forgets the input since. Watches and the search stay.
    pub fn restore(&mut self, name: &str) -> Result<()> {
        let names: Vec<&str> = self.saves().collect();
        let unknown = || Error::not_found(format!("there is no save `{name}` among {names:?}"));
        let mark = self.saves.get(name).ok_or_else(unknown)?.clone();
        self.go_back(mark)
    }

    /// The name of each save.
    pub fn saves(&self) -> impl Iterator<Item = &str> {
        self.saves.keys().map(String::as_str)
    }

    /// Gives the lines as the machine takes them. Where that needs other settings, the state moves
    /// into a new machine that has them.
    fn prepare(&mut self, lines: Lines) -> Result<Lines> {
        let symbols = self.symbols.with_watches(&self.watches);
        if let Some(recipe) = self.machine.recipe_for(&symbols, &lines)? {
            let mut machine = self.kind.load_in(&recipe, self.folder.as_ref())?;
            machine.restore(&self.machine.snapshot())?;
            self.machine = machine;
            self.observe(&[])?;
        }
        let acting = self.machine.check_lines(lines, &symbols)?;
        Ok(acting.into_iter().map(|line| line.text).collect())
    }

    /// Completes a recording of the session, unless it has come out another way.
    fn finish_kept(&self, mut recording: Recording) -> Result<RunInfo> {
        let ending = recording.run_to(Step::MAX)?;
        let (kept, live) = (&recording.playback.machine, &self.machine);
        match ending.filter(|_| (kept.step(), kept.regions()) == (live.step(), live.regions())) {
            Some(outcome) => Ok(recording.finish_as(outcome)?.0),
            None => Err(Error::invalid(
                "the session does not replay to where it stands, so the run stays incomplete: \
                 the program may now see other files than it did",
            )),
        }
    }

    fn new_run(&self, new: NewRun) -> NewRun {
        NewRun { watches: self.watches.clone(), symbols: self.symbols.clone(), ..new }
    }

    fn expression(&self, name: &str) -> String {
        let watch = self.watches.iter().find(|watch| watch.name == name);
        let watched = watch.map(|watch| watch.expression.clone());
        watched.or_else(|| self.symbols.expression(name)).unwrap_or_else(|| name.to_owned())
    }

    fn explain(&self, name: &str, error: Error) -> Error {
        if error.kind() != ErrorKind::NotFound {
            return error;
        }
        let forms = self.machine.expression_forms();
        let symbols = self.symbols.data().map(|symbol| &symbol.name);
        let names = symbols.chain(self.watches.iter().map(|watch| &watch.name)).chain(&forms);
        let (near, forms) = (near_names(name, names.map(String::as_str)), forms.join(", "));
        Error::not_found(format!("there is no `{name}`{near}\nThe machine knows {forms}."))
    }

    fn require_running(&self) -> Result<()> {
        self.ending().map_or(Ok(()), |outcome| {
            Err(Error::invalid(format!("the program has ended with {outcome}: restore a save")))
        })
    }

    fn give(&mut self, input: Input) -> Result<()> {
        self.machine.give(&input, &mut self.trace)?;
        self.past.inputs.push(LoggedInput { step: self.machine.step().0, input });
        Ok(())
    }

    /// Starts a new trace, which has the present value of each watch and of `extra`.
    fn observe(&mut self, extra: &[Watch]) -> Result<()> {
        // A sampled machine shows every step only at the full depth.
        let is_sampled = !extra.is_empty() && self.machine.profile().sampled;
        let depth = if is_sampled { Depth::Full } else { Depth::Signals };
        self.trace = Trace::default();
        self.machine.observe(depth, &[&self.watches, extra].concat(), &mut self.trace)?;
        let sets =
            self.trace.signals.iter().filter_map(|it| Some((it.name.clone(), it.labels.clone()?)));
        self.labels = (sets.collect(), std::mem::take(&mut self.trace.labels));
        Ok(())
    }

    fn mark(&mut self) -> Mark {
        Mark { state: self.machine.snapshot(), past: self.past.clone() }
    }

    fn go_back(&mut self, mark: Mark) -> Result<()> {
        self.machine.restore(&mark.state)?;
        self.past = mark.past;
        self.observe(&[])
    }
}
