//! The inner table of a join, which SQLite scans anew for each row of the outer one.
//!
//! Where scans differ only in a step, a turn or another number, one wider scan fills a block that
//! answers many. Starting a scan may cost a chunk or a replay, and a wider one may cost more or
//! next to nothing, so blocks widen for as long as the clock shows that they pay. The rows are the
//! same at any width.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use tracedb_model::Value;

use super::Shared;
use super::vtab::{Cell, Conditions, Role, Table};

/// A condition that admits more numbers than this is a scan of its own.
const KEYS_MAX: u64 = 1 << 12;
const WIDENING: u64 = 4;
/// A block may take so many times as long as the scans that it stands for.
const COST_MAX: u32 = 2;
/// One block in so many is not widened, to see what a plain scan costs now that others have run.
const BLOCKS_PER_PLAIN: u32 = 16;
/// A block this large is widened no further.
const BLOCK_BYTES: usize = 1 << 20;
/// One this large is given up.
const BLOCK_BYTES_MAX: usize = 16 << 20;
/// When more is kept, all is forgotten.
const KEPT_BYTES_MAX: usize = 48 << 20;
/// What keeping a question or an empty block costs.
const ENTRY_BYTES: usize = 512;

#[derive(Default)]
pub struct Lookups {
    questions: FxHashMap<Question, Answers>,
    kept_bytes: usize,
}

/// What several scans have in common.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    table: &'static str,
    /// The column in which they differ.
    key: usize,
    others: Conditions,
}

struct Answers {
    /// By their last keys.
    blocks: BTreeMap<u64, Arc<Block>>,
    /// How many keys the next block covers: a power of two.
    width: u64,
    /// What a scan takes that is not widened.
    plain_cost: Duration,
    block_count: u32,
    /// What the last block of the chosen width took, its size, and how many look-ups have come since.
    last_cost: Duration,
    last_bytes: usize,
    lookups: u32,
}

struct Block {
    keys: RangeInclusive<u64>,
    /// By key, and otherwise in the order of the scan.
    rows: Vec<(u64, Vec<Cell>)>,
    bytes: usize,
}

/// Some rows of a block.
pub struct Found {
    block: Arc<Block>,
    rows: Range<usize>,
}

impl Found {
    pub fn row(&self) -> Option<&[Cell]> {
        self.block.rows[self.rows.clone()].first().map(|(_, row)| &row[..])
    }

    pub fn pass_row(&mut self) {
        self.rows.next();
    }
}

impl Lookups {
    /// The rows that meet the conditions, and perhaps more. Where this gives the conditions back,
    /// the table must be scanned for them, which also brings up any error.
    pub fn find(
        &mut self,
        shared: &Arc<Shared>,
        table: &'static Table,
        mut conditions: Conditions,
    ) -> Result<Found, Conditions> {
        let Some((key, keys)) = key_of(table, &conditions) else { return Err(conditions) };
        let column = table.columns[key].0;
        // A join on two numbers changes both at once. SQLite tests the second again.
        let is_varying = |(name, range): &mut (&str, RangeInclusive<u64>)| {
            *name == column || range.start() == range.end() && keys.start() == keys.end()
        };
        let mut taken: Vec<_> = conditions.ranges.extract_if(.., is_varying).collect();
        let question = Question { table: table.name, key, others: conditions };
        if self.kept_bytes > KEPT_BYTES_MAX {
            self.forget();
        }
        let block = match self.questions.get_mut(&question) {
            Some(answers) => answers.block_with(&keys).or_else(|| {
                let block = answers.read_block(shared, table, &question, &keys);
                self.kept_bytes += ENTRY_BYTES + block.as_ref().map_or(0, |block| block.bytes);
                block
            }),
            None => {
                self.kept_bytes += ENTRY_BYTES;
                let first = Question { others: question.others.clone(), ..question };
                self.questions.insert(first, Answers::new());
                None
            }
        };
        let Some(block) = block else {
            let mut conditions = question.others;
            conditions.ranges.append(&mut taken);
            return Err(conditions);
        };
        let first = block.rows.partition_point(|(key, _)| key < keys.start());
        let count = block.rows[first..].iter().take_while(|(key, _)| key <= keys.end()).count();
        Ok(Found { block, rows: first..first + count })
    }

    /// Keeps only the widths of the questions that have blocks.
    fn forget(&mut self) {
        self.questions.retain(|_, answers| !std::mem::take(&mut answers.blocks).is_empty());
        self.kept_bytes = self.questions.len() * ENTRY_BYTES;
    }
}

/// The first column of numbers that the conditions hold to a few, and those.
fn key_of(table: &Table, conditions: &Conditions) -> Option<(usize, RangeInclusive<u64>)> {
    if conditions.is_numbered("run") {
        return None;
    }
    // Sorting by key would mix the rows of several runs, where a scan gives one run after another.
    let keys_max = if conditions.name("run").is_some() { KEYS_MAX } else { 1 };
    let numbers = table.columns.iter().enumerate().filter(|(_, (_, role))| *role == Role::Number);
    let mut ranges = numbers.map(|(key, (name, _))| (key, conditions.range(name)));
    ranges.find(|(_, keys)| !keys.is_empty() && keys.end() - keys.start() < keys_max)
}

impl Answers {
    fn new() -> Self {
        Self {
            blocks: BTreeMap::new(),
            width: 1,
            plain_cost: Duration::ZERO,
            block_count: 0,
            last_cost: Duration::ZERO,
            last_bytes: 0,
            lookups: 0,
        }
    }

    fn block_with(&mut self, keys: &RangeInclusive<u64>) -> Option<Arc<Block>> {
        self.lookups = self.lookups.saturating_add(1);
        let (_, block) = self.blocks.range(keys.end()..).next()?;
        block.keys.contains(keys.start()).then(|| Arc::clone(block))
    }

    fn read_block(
        &mut self,
        shared: &Arc<Shared>,
        table: &Table,
        question: &Question,
        keys: &RangeInclusive<u64>,
    ) -> Option<Arc<Block>> {
        self.block_count = self.block_count.wrapping_add(1);
        let is_trial = self.block_count.is_multiple_of(BLOCKS_PER_PLAIN);
        if !is_trial {
            self.choose_width();
        }
        let within = if is_trial { 0 } else { self.width - 1 };
        let started = Instant::now();
        let block =
            Block::read(shared, table, question, keys.start() & !within..=keys.end() | within);
        let cost = started.elapsed();
        if within == 0 {
            self.plain_cost = cost;
        }
        if !is_trial {
            self.last_cost = cost;
            self.last_bytes = block.as_ref().map_or(BLOCK_BYTES_MAX, |block| block.bytes);
            self.lookups = 0;
        }
        let Some(block) = block else {
            self.width = 1;
            return None;
        };
        // A narrower block would hide this one from the keys before it.
        self.blocks.extract_if(block.keys.clone(), |_, _| true).for_each(drop);
        let block = Arc::new(block);
        self.blocks.insert(*block.keys.end(), Arc::clone(&block));
        Some(block)
    }

    fn choose_width(&mut self) {
        let allowed = self.plain_cost.saturating_mul(self.lookups).saturating_mul(COST_MAX);
        if self.last_cost > allowed {
            self.width = (self.width / WIDENING).max(1);
        } else if !allowed.is_zero() && self.last_bytes < BLOCK_BYTES {
            self.width = self.width.checked_mul(WIDENING).unwrap_or(self.width);
        }
    }
}

impl Block {
    /// None if it is too large, or its scan fails.
    fn read(
        shared: &Arc<Shared>,
        table: &Table,
        question: &Question,
        keys: RangeInclusive<u64>,
    ) -> Option<Self> {
        let mut conditions = question.others.clone();
        conditions.ranges.push((table.columns[question.key].0, keys.clone()));
        let mut rows = Vec::new();
        let mut bytes = 0;
        for row in (table.scan)(shared, &conditions).ok()? {
            let row = row.ok()?;
            bytes += size_of::<(u64, Vec<Cell>)>() + row.iter().map(bytes_of).sum::<usize>();
            if bytes > BLOCK_BYTES_MAX {
                return None;
            }
            match row[question.key] {
                Cell::Value(Value::Int(key)) => rows.push((key.try_into().ok()?, row)),
                Cell::Value(Value::Unknown) => {}
                _ => return None,
            }
        }
        rows.sort_by_key(|&(key, _)| key);
        Some(Self { keys, rows, bytes })
    }
}

fn bytes_of(cell: &Cell) -> usize {
    match cell {
        Cell::Value(Value::Text(text)) => size_of::<Cell>() + text.len(),
        _ => size_of::<Cell>(),
    }
}
