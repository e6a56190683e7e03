//! Cuts an input down to a small one on which two sides still show the same difference.

use serde::Serialize;
use tracedb_model::{Error, ErrorKind, Input, InputSource, Movie, Playback, Result};
use tracedb_query::diff::{Difference, Options, diff};
use tracedb_recorder::{Monitor, Recording};
use tracedb_store::{NewRun, Run, Store};

use crate::Replayer;

/// Cuts this short are tried at every line, since going somewhere and back is a few lines.
const SLIDING_LINES_MAX: usize = 4;
/// A scratch store is thrown away after this many tries, so that it stays small.
const TRIES_PER_STORE: u64 = 64;

/// Records an outside program, under a new run's name, on a preamble and some lines.
pub type Recorder<'a> = &'a (dyn Fn(&Store, NewRun, &[Vec<u8>], &[Vec<u8>]) -> Result<()> + Sync);

/// What kind of input drove the runs.
pub enum InputForm {
    /// The run ends with its lines.
    Lines,
    /// The program runs on after the last line, unless that is this one.
    Script {
        stop_line: &'static str,
    },
    Movie(Movie),
}

/// What to shrink.
pub struct Shrink<'a> {
    pub runs: [&'a Run; 2],
    /// For each side that cannot be replayed, how to run it.
    pub recorders: [Option<Recorder<'a>>; 2],
    pub options: &'a Options,
    pub form: &'a InputForm,
    /// A narrower test of whether a difference is still the same, than that it is of the same group.
    pub is_same: Option<fn(&Difference, &Difference) -> bool>,
    /// After an interrupt, the best input so far is the answer.
    pub monitor: Monitor<'a>,
    /// Is told the tries so far, and the lines that are left.
    pub on_try: &'a dyn Fn(u64, usize),
}

/// A small input that shows the difference.
#[derive(Clone, Debug, Serialize)]
pub struct Shrunk {
    #[serde(skip)]
    pub input: Vec<Vec<u8>>,
    pub lines: usize,
    pub lines_before: usize,
    pub tries: u64,
    /// Whether no single line, and no few lines in a row, can go.
    pub minimal: bool,
    /// The first difference on the small input.
    pub first: Difference,
}

struct Trials<'a> {
    replayer: &'a Replayer,
    shrink: &'a Shrink<'a>,
    preambles: [Vec<Vec<u8>>; 2],
    options: Options,
    scratch: Option<(Store, tempfile::TempDir)>,
    /// Its input lacks the closing line.
    best: Shrunk,
    /// The line that ends a script or a movie, which is never cut.
    closing: Option<Vec<u8>>,
}

impl Replayer {
    /// None if the runs are equal. The store is not changed.
    pub fn shrink(&self, shrink: &Shrink) -> Result<Option<Shrunk>> {
        let [left, right] = shrink.runs;
        let options = Options { all: false, each_category: false, ..shrink.options.clone() };
        let Some(first) = diff(left, right, &options)?.first else { return Ok(None) };
        let [left_preamble, left_lines] = logged_lines(left)?;
        let [right_preamble, right_lines] = logged_lines(right)?;
        let mut input = match shrink.form {
            InputForm::Movie(movie) => movie.to_lines(),
            _ => common_lines(left_lines, right_lines)?,
        };
        let lines_before = input.len();
        let closing = match shrink.form {
            InputForm::Movie(movie) if movie.end.is_some() => input.pop(),
            _ => None,
        };
        let mut trials = Trials {
            replayer: self,
            shrink,
            preambles: [left_preamble, right_preamble],
            options,
            scratch: None,
            best: Shrunk {
                lines: input.len(),
                lines_before,
                input,
                tries: 0,
                minimal: false,
                first,
            },
            closing,
        };
        let minimal = match trials.search() {
            Ok(()) => true,
            Err(error) if error.kind() == ErrorKind::Interrupted => false,
            Err(error) => return Err(error),
        };
        let input = trials.whole(&trials.best.input);
        Ok(Some(Shrunk { lines: input.len(), input, minimal, ..trials.best }))
    }
}

/// The preamble and the lines of a run's input log.
pub(crate) fn logged_lines(run: &Run) -> Result<[Vec<Vec<u8>>; 2]> {
    let mut preamble = Vec::new();
    let mut lines = Vec::new();
    for logged in run.inputs(0) {
        match logged?.input {
            Input::Preamble(line) => preamble.push(line),
            Input::Line(line) => lines.push(line),
            Input::End | Input::Stop => {}
            Input::Poke { .. } | Input::Reopen => {
                return Err(Error::invalid(format!(
                    "`{}` was changed on its way, so no input file gives it",
                    run.name()
                )));
            }
        }
    }
    Ok([preamble, lines])
}

/// The longer of two runs' lines, which must agree as far as both go.
fn common_lines(left: Vec<Vec<u8>>, right: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
    if let Some(index) = left.iter().zip(&right).position(|(left, right)| left != right) {
        let line = index + 1;
        return Err(Error::invalid(format!(
            "the runs were not given one input: line {line} differs"
        )));
    }
    Ok(if left.len() >= right.len() { left } else { right })
}

impl Trials<'_> {
    fn search(&mut self) -> Result<()> {
        if !self.cut_at_difference()? && !self.keeps(self.best.input.clone())? {
            return Err(Error::invalid(
                "the difference does not come again on the whole input: is each side \
                 deterministic, and run as it was recorded?",
            ));
        }
        self.cut_down()
    }

    /// Ends a script or a movie at the difference, which makes every later try short.
    fn cut_at_difference(&mut self) -> Result<bool> {
        let first = &self.best.first;
        match (self.shrink.form, first.tick) {
            (InputForm::Script { stop_line }, _) => {
                let turns = first.turn.max(first.right_turn) as usize;
                let lines = self.best.input.iter().take(turns).cloned();
                let mut lines: Vec<_> = lines.chain([stop_line.as_bytes().to_vec()]).collect();
                lines.dedup_by(|next, line| next == line && line == stop_line.as_bytes());
                self.keeps_closed(lines)
            }
            (InputForm::Movie(_), Some(tick)) => {
                // Some differences, such as a side that has ended, show only with one more tick.
                for end in [tick.max(1), tick + 1] {
                    let mut movie = Movie::read(&self.whole(&self.best.input).join(&b'\n'))?;
                    movie.cut_at(end);
                    if self.keeps_closed(movie.to_lines())? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    /// Tries lines whose last is a new closing line.
    fn keeps_closed(&mut self, mut lines: Vec<Vec<u8>>) -> Result<bool> {
        let old_closing = std::mem::replace(&mut self.closing, lines.pop());
        let kept = self.keeps_if_valid(lines);
        if !matches!(kept, Ok(true)) {
            self.closing = old_closing;
        }
        kept
    }

    fn whole(&self, lines: &[Vec<u8>]) -> Vec<Vec<u8>> {
        lines.iter().chain(&self.closing).cloned().collect()
    }

    fn cut_down(&mut self) -> Result<()> {
        loop {
            let before = self.best.lines;
            self.cut_tail()?;
            let mut length = self.best.lines / 2;
            while length > 0 {
                self.cut_each(length)?;
                length = if length > SLIDING_LINES_MAX {
                    length.div_ceil(2).max(SLIDING_LINES_MAX)
                } else {
                    length - 1
                };
            }
            if self.best.lines == before {
                return Ok(());
            }
            self.cut_at_difference()?;
        }
    }

    /// What comes after the difference cannot matter, so halving finds the shortest beginning.
    fn cut_tail(&mut self) -> Result<()> {
        let mut shortest_possible = 0;
        while shortest_possible < self.best.lines {
            let length = shortest_possible.midpoint(self.best.lines);
            if !self.keeps_if_valid(self.best.input[..length].to_vec())? {
                shortest_possible = length + 1;
            }
        }
        Ok(())
    }

    /// Goes from the end, since later lines depend on earlier ones and seldom the reverse.
    fn cut_each(&mut self, length: usize) -> Result<()> {
        let mut end = self.best.lines;
        while end >= length {
            let rest = [&self.best.input[..end - length], &self.best.input[end..]].concat();
            end -=
                if self.keeps_if_valid(rest)? || length > SLIDING_LINES_MAX { length } else { 1 };
        }
        Ok(())
    }

    fn keeps_if_valid(&mut self, input: Vec<Vec<u8>>) -> Result<bool> {
        self.shrink.monitor.check()?;
        match self.keeps(input) {
            // A script without some of its lines may well be wrong, or leave nothing to compare.
            Err(error) if matches!(error.kind(), ErrorKind::Invalid | ErrorKind::Limit) => {
                Ok(false)
            }
            kept => kept,
        }
    }

    /// Takes `input` as the best so far, if the first difference on it is the same one.
    fn keeps(&mut self, input: Vec<Vec<u8>>) -> Result<bool> {
        if self.best.tries.is_multiple_of(TRIES_PER_STORE) {
            let folder =
                tempfile::tempdir().map_err(|cause| Error::io("a scratch folder", cause))?;
            self.scratch = Some((Store::create(folder.path().join("tries.db"))?, folder));
        }
        self.best.tries += 1;
        (self.shrink.on_try)(self.best.tries, self.best.lines);
        let store = &self.scratch.as_ref().expect("made at the first try").0;
        let replayer = self.replayer;
        let Shrink { runs, recorders, monitor, .. } = self.shrink;
        let preambles = &self.preambles;
        let lines = self.whole(&input);
        let record = |side: usize| {
            let run = runs[side];
            let name = ["left", "right"][side];
            let new = NewRun {
                replace: true,
                depth: run.info().depth,
                watches: run.watches().to_vec(),
                symbols: run.symbols()?.clone(),
                ..NewRun::named(name)
            };
            match recorders[side] {
                Some(record) => record(store, new, &preambles[side], &lines)?,
                None => {
                    let preamble = preambles[side].iter().cloned().map(Input::Preamble);
                    let inputs: Vec<_> =
                        preamble.chain(lines.iter().cloned().map(Input::Line)).map(Ok).collect();
                    let mut playback = Playback::new(replayer.load(run)?, std::iter::empty())?;
                    playback.source = Some(InputSource {
                        inputs: Box::new(inputs.into_iter()),
                        interactive: false,
                    });
                    Recording::start(store, new, playback, *monitor)?.finish()?;
                }
            }
            store.run(name)
        };
        let (left, right) = rayon::join(|| record(0), || record(1));
        let first = diff(&left?, &right?, &self.options)?
            .first
            .filter(|first| first.group_key() == self.best.first.group_key())
            .filter(|first| {
                self.shrink.is_same.is_none_or(|is_same| is_same(first, &self.best.first))
            });
        let Some(first) = first else { return Ok(false) };
        self.best.lines = input.len();
        self.best.input = input;
        self.best.first = first;
        Ok(true)
    }
}
