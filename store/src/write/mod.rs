//! Writes a run. The source's thread only hands over buffers; another encodes and commits them.

mod chunk;
mod commit;
mod encoder;
mod open;
mod packing;
mod parts;
mod pending;
mod resume;
mod signals;
mod snapshots;
mod texts;
mod tracks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;

use tracedb_model::{
    Depth, Error, Footprint, Outcome, Profile, Recipe, Result, Sink, Snapshot, Step, Symbols,
    Trace, Watch,
};

use self::commit::Committer;
use self::encoder::Encoder;
use crate::{ForkPoint, Run, RunInfo, Store};

/// Buffers on their way to the encoder. A fast source waits for some to come back, so memory stays
/// bounded.
const BUFFERS: usize = 8;
/// They come back this many at a time: waking the source can cost as much as encoding one.
const RETURNED_AT_ONCE: usize = 6;
/// Room for a snapshot after each buffer.
const QUEUE_LENGTH: usize = 2 * BUFFERS;
const NAME_BYTES_MAX: usize = 1000;

/// What is known of a run before it starts.
#[derive(Clone, Debug)]
pub struct NewRun {
    pub name: String,
    /// Take the name from the run that has it, once this one is complete.
    pub replace: bool,
    pub tags: BTreeMap<String, String>,
    pub depth: Depth,
    pub watches: Vec<Watch>,
    pub symbols: Symbols,
    pub fork_of: Option<ForkPoint>,
}

impl NewRun {
    pub fn named(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            replace: false,
            tags: BTreeMap::new(),
            depth: Depth::default(),
            watches: Vec::new(),
            symbols: Symbols::default(),
            fork_of: None,
        }
    }
}

enum Message {
    Trace(Box<Trace>),
    Snapshot(Snapshot, Footprint),
    Recipe(Recipe),
    WrittenFiles(Vec<(String, Vec<u8>)>),
    Finish(Outcome),
}

/// Stores one run. If it is dropped before [`RunWriter::finish`], the run stays, incomplete.
pub struct RunWriter {
    queue: Option<SyncSender<Message>>,
    returned: Receiver<Vec<Trace>>,
    spares: Vec<Trace>,
    /// How many buffers have been made.
    buffers: usize,
    encoder: Option<JoinHandle<Result<RunInfo>>>,
}

impl Store {
    /// Starts a run. The name must be free, unless the run is to replace another.
    pub fn begin(&self, new: NewRun, profile: Profile, recipe: Recipe) -> Result<RunWriter> {
        self.check_name(&new)?;
        let committer = Committer::new(self.clone(), new.replace, None);
        RunWriter::start(committer, move || Encoder::new(new, profile, recipe))
    }

    /// Starts a run that shares all of `parent` up to and with step `through`, and the first
    /// `inputs` entries of its input log.
    pub fn begin_after(
        &self,
        new: NewRun,
        parent: &Run,
        through: Step,
        inputs: u64,
    ) -> Result<RunWriter> {
        self.check_name(&new)?;
        assert!(self.is_same(parent.store()), "a fork lives in its parent's store");
        parent.require_complete()?;
        let committer = Committer::new(self.clone(), new.replace, Some(parent.id()));
        let parent = parent.clone();
        RunWriter::start(committer, move || resume::resume(new, &parent, through.0, inputs))
    }

    /// Refuses a name that is taken or that could not be typed.
    pub fn check_name(&self, new: &NewRun) -> Result<()> {
        let name = &new.name;
        if name.trim().is_empty() || name.len() > NAME_BYTES_MAX || name.contains(char::is_control)
        {
            let cause = format!(
                "a run's name needs from 1 to {NAME_BYTES_MAX} bytes, and no control character"
            );
            return Err(Error::invalid(cause));
        }
        if !new.replace && self.with(|connection| Ok(crate::rows::has_run(connection, name)?))? {
            return Err(commit::name_taken(name));
        }
        Ok(())
    }
}

impl RunWriter {
    fn start(
        committer: Committer,
        encoder: impl FnOnce() -> Result<Encoder> + Send + 'static,
    ) -> Result<Self> {
        let (queue, messages) = sync_channel(QUEUE_LENGTH);
        let (give_back, returned) = channel();
        let work = move || encode(encoder()?, committer, &messages, &give_back);
        let thread = std::thread::Builder::new().name("encoder".to_owned()).spawn(work);
        let encoder = thread.map_err(|cause| Error::io("the encoder's thread", cause))?;
        Ok(Self {
            queue: Some(queue),
            returned,
            spares: Vec::new(),
            buffers: 0,
            encoder: Some(encoder),
        })
    }

    /// Adds the state at the step of the last trace that was written.
    pub fn snapshot(&mut self, snapshot: Snapshot) -> Result<()> {
        self.snapshot_with(snapshot, Footprint::default())
    }

    /// As [`RunWriter::snapshot`], with where the machine has been at work since the one before.
    pub fn snapshot_with(&mut self, snapshot: Snapshot, footprint: Footprint) -> Result<()> {
        self.send(Message::Snapshot(snapshot, footprint))
    }

    /// Adds the files and notes that the source has learnt of since it started.
    pub fn update_recipe(&mut self, recipe: Recipe) -> Result<()> {
        self.send(Message::Recipe(recipe))
    }

    /// Keeps the files that the program has written, by path. They are no part of the digest.
    pub fn set_written_files(&mut self, files: Vec<(String, Vec<u8>)>) -> Result<()> {
        self.send(Message::WrittenFiles(files))
    }

    /// Completes the run at the step of the last trace that was written.
    pub fn finish(mut self, outcome: Outcome) -> Result<RunInfo> {
        self.send(Message::Finish(outcome))?;
        self.join()
    }

    /// Keeps what was written as an incomplete run.
    pub fn abandon(mut self) -> Result<RunInfo> {
        self.join()
    }

    fn send(&mut self, message: Message) -> Result<()> {
        if self.queue.as_ref().is_some_and(|queue| queue.send(message).is_ok()) {
            return Ok(());
        }
        // The encoder has ended, and knows why.
        self.join().map(drop)
    }

    fn join(&mut self) -> Result<RunInfo> {
        self.queue = None;
        let encoder = self
            .encoder
            .take()
            .ok_or_else(|| Error::invalid("the recording has already failed"))?;
        encoder.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Sink for RunWriter {
    fn write(&mut self, trace: &mut Trace) -> Result<()> {
        if self.spares.is_empty() && self.buffers == BUFFERS {
            // If the encoder has failed, sending tells why.
            self.spares = self.returned.recv().unwrap_or_default();
        }
        let spare = self.spares.pop().unwrap_or_else(|| {
            self.buffers += 1;
            Trace::default()
        });
        self.send(Message::Trace(Box::new(trace.take_into(spare))))
    }
}

impl Drop for RunWriter {
    fn drop(&mut self) {
        self.queue = None;
        // Whoever drops a writer has an error of their own to report.
        drop(self.encoder.take().map(JoinHandle::join));
    }
}

fn encode(
    mut encoder: Encoder,
    mut committer: Committer,
    messages: &Receiver<Message>,
    give_back: &Sender<Vec<Trace>>,
) -> Result<RunInfo> {
    let mut emptied = Vec::new();
    loop {
        let added = match messages.recv_timeout(committer.time_left(&encoder)) {
            Ok(Message::Trace(mut trace)) => encoder.add(&mut trace).map(|()| {
                emptied.push(*trace);
                if emptied.len() == RETURNED_AT_ONCE {
                    drop(give_back.send(std::mem::take(&mut emptied)));
                }
            }),
            Ok(Message::Snapshot(snapshot, footprint)) => encoder.add_snapshot(snapshot, footprint),
            Ok(Message::Recipe(recipe)) => encoder.set_recipe(recipe),
            Ok(Message::WrittenFiles(files)) => encoder.set_written_files(files),
            Ok(Message::Finish(outcome)) => return committer.commit(&mut encoder, Some(outcome)),
            Err(RecvTimeoutError::Disconnected) => return committer.keep_incomplete(&mut encoder),
            Err(RecvTimeoutError::Timeout) => {
                committer.commit(&mut encoder, None)?;
                committer.rest();
                continue;
            }
        };
        if let Err(error) = added {
            committer.keep_incomplete(&mut encoder)?;
            return Err(error);
        }
        if committer.is_due(&encoder) {
            committer.commit(&mut encoder, None)?;
        }
    }
}

/// The files of a recipe.
type Files = BTreeMap<String, Arc<[u8]>>;
