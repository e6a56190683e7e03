//! Replays intervals side by side, and gives their pieces in order.
//!
//! Each job has a short queue of its own, and only a few jobs are begun ahead, so memory is bounded.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use tracedb_model::{Error, MemoryWrite, Result, Step};
use tracedb_query::activity::{Activity, Need, Pulse, Wanted};

use super::follower::Follower;
use super::reader::{FIRST_PIECE_STEPS, Job, PIECE_ROWS, Piece, Reader};

/// The first jobs of a scan are done by the caller's own thread, so a short one starts no other.
const OWN_JOBS: usize = 2;
/// For the rows that wait in all queues together.
const QUEUED_BYTES: usize = 64 << 20;
const QUEUED_PIECES_MIN: usize = 4;
const PULSE_PERIOD: Duration = Duration::from_millis(50);

struct Task {
    wanted: Arc<Wanted>,
    job: Job,
    /// None only asks whether anyone still listens.
    pieces: SyncSender<Result<Option<Piece>>>,
}

/// Threads that each have a machine.
struct Workers {
    tasks: Option<Sender<Task>>,
    threads: Vec<JoinHandle<()>>,
}

impl Workers {
    fn start(like: &Reader) -> Result<Self> {
        let (tasks, queue) = channel();
        let queue = Arc::new(Mutex::new(queue));
        let mut workers = Self { tasks: Some(tasks), threads: Vec::new() };
        for _ in 0..rayon::current_num_threads() {
            let reader =
                Reader::new(Arc::clone(&like.replayer), like.run.clone(), Follower::default());
            let queue = Arc::clone(&queue);
            let thread = std::thread::Builder::new()
                .name("replay".to_owned())
                .spawn(move || work(reader, &queue));
            workers.threads.push(thread.map_err(|cause| Error::io("a replay's thread", cause))?);
        }
        Ok(workers)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.tasks = None;
        // Whoever waited for a thread that panicked has had an error.
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn work(mut reader: Reader, queue: &Mutex<Receiver<Task>>) {
    let next_task = || queue.lock().ok()?.recv().ok();
    while let Some(Task { wanted, mut job, pieces }) = next_task() {
        let mut goes_on = pieces.send(Ok(None)).is_ok();
        while goes_on {
            let piece = reader.read(&wanted, &mut job);
            goes_on = piece.as_ref().is_ok_and(|piece| !piece.is_last);
            goes_on &= pieces.send(piece.map(Some)).is_ok();
        }
    }
}

pub(super) struct Stream {
    pub(super) wanted: Arc<Wanted>,
    /// The first step that is in no job yet. None once there are no more.
    from: Option<u64>,
    jobs_begun: usize,
    reached: Step,
    own_job: Option<Job>,
    /// They are dropped before the workers, which frees any that waits for room.
    queues: VecDeque<Receiver<Result<Option<Piece>>>>,
    workers: Option<Workers>,
    pub(super) reader: Reader,
}

impl Stream {
    pub(super) fn new(reader: Reader) -> Self {
        Self {
            wanted: Arc::new(Wanted::all(Activity::Writes, Need::Count)),
            from: None,
            jobs_begun: 0,
            reached: Step::ZERO,
            own_job: None,
            queues: VecDeque::new(),
            workers: None,
            reader,
        }
    }

    pub(super) fn start(&mut self, wanted: Wanted) {
        self.stop();
        self.wanted = Arc::new(wanted);
        self.from = Some(0);
        self.jobs_begun = 0;
    }

    pub(super) fn stop(&mut self) {
        self.from = None;
        self.own_job = None;
        self.queues.clear();
    }

    pub(super) fn next(&mut self, pulse: Pulse) -> Result<Option<Piece>> {
        if self.own_job.is_none() && self.queues.is_empty() && self.works_alone() {
            self.own_job = self.next_job(pulse)?;
        }
        let piece = match &mut self.own_job {
            Some(job) => self.reader.read(&self.wanted, job)?,
            None => {
                self.hand_out_jobs(pulse)?;
                let Some(piece) = self.receive(pulse)? else { return Ok(None) };
                piece
            }
        };
        if piece.is_last && self.own_job.take().is_none() {
            self.queues.pop_front();
        }
        self.reached = Step(*piece.steps.end());
        pulse(self.reached)?;
        Ok(Some(piece))
    }

    fn works_alone(&self) -> bool {
        self.jobs_begun < OWN_JOBS || rayon::current_num_threads() == 1
    }

    fn next_job(&mut self, pulse: Pulse) -> Result<Option<Job>> {
        let Some(from) = self.from else { return Ok(None) };
        let stretch = self.wanted.next_stretch(&self.reader.run, from, pulse)?;
        self.from = stretch.as_ref().and_then(|steps| steps.end().checked_add(1));
        let piece_steps = if self.jobs_begun == 0 { FIRST_PIECE_STEPS } else { u64::MAX };
        self.jobs_begun += 1;
        Ok(stretch.map(|steps| Job::new(&steps, piece_steps)))
    }

    fn hand_out_jobs(&mut self, pulse: Pulse) -> Result<()> {
        while self.from.is_some() && self.queues.len() < 2 * rayon::current_num_threads() {
            let Some(job) = self.next_job(pulse)? else { break };
            let workers = match self.workers.take() {
                Some(workers) => workers,
                None => Workers::start(&self.reader)?,
            };
            let Workers { tasks, threads } = self.workers.insert(workers);
            let piece_bytes = PIECE_ROWS * size_of::<MemoryWrite>();
            let room = (QUEUED_BYTES / piece_bytes / (2 * threads.len())).max(QUEUED_PIECES_MIN);
            let (pieces, queue) = sync_channel(room);
            let task = Task { wanted: Arc::clone(&self.wanted), job, pieces };
            // If no worker is left, the queue says so.
            drop(tasks.as_ref().map(|tasks| tasks.send(task)));
            self.queues.push_back(queue);
        }
        Ok(())
    }

    fn receive(&self, pulse: Pulse) -> Result<Option<Piece>> {
        let Some(queue) = self.queues.front() else { return Ok(None) };
        loop {
            match queue.recv_timeout(PULSE_PERIOD) {
                Ok(Ok(None)) => {}
                Ok(piece) => return piece,
                Err(RecvTimeoutError::Timeout) => pulse(self.reached)?,
                Err(cause) => return Err(Error::io("a replay's thread", cause)),
            }
        }
    }
}
