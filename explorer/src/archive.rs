//! The states that are kept: a tree of inputs, and for each mark a cell that names its best state.

use fastrand::Rng;
use rustc_hash::FxHashMap;

use crate::Script;
use crate::marks::{Claim, Mark};
use crate::pools::{CellId, Pool, Pools, SORTS};

pub(crate) type NodeId = u32;
/// Where the first beat is asked for.
pub(crate) const ROOT: NodeId = 0;

/// Once the tree and the cells take this much, only new claims are kept.
const BYTES_MAX: usize = 128 << 20;
/// What a cell takes, with its entries in the map and in its pool.
const CELL_BYTES: usize = 96;
/// A gauge is calm if it changes in fewer than one of so many beats.
const CALM_BEATS: u64 = 8;
const FEW_VALUES: u32 = 16;
/// Each time that a cell has been chosen this often, its outings may start further back.
const CHOICES_PER_RETREAT: u32 = 4;
const RETREAT_NODES_MAX: u32 = 8;
/// The further cells of a node that wins very many wait their turn, or it would get every outing.
const WINS_PER_HANDICAP: u32 = 8;

/// A state, as the beats that lead to it from an earlier one.
pub(crate) struct Node {
    pub parent: NodeId,
    pub script: Script,
    /// How many beats lead here from the root.
    pub depth: u32,
    /// The ids of the claims that these beats were the first on their path to make.
    pub claims: Box<[u32]>,
    pub progress: i64,
    /// The program has ended here.
    pub is_end: bool,
    /// A remake goes wrong on the way here, so it cannot be tried on what follows.
    pub is_barred: bool,
}

pub(crate) struct Cell {
    pub pool: Pool,
    pub node: NodeId,
    pub merit: i64,
    depth: u32,
    /// Whether a remake has been tried on a state that is as good.
    pub is_tried: bool,
}

pub(crate) struct KnownClaim {
    pub id: u32,
    pub count_classes: u8,
}

/// How the gauges have behaved so far.
pub(crate) struct Habits {
    beats: u64,
    changes: Vec<u64>,
    pub value_counts: Vec<u32>,
}

impl Habits {
    pub fn len(&self) -> usize {
        self.changes.len()
    }

    /// A change of a calm gauge is an event, and one of any other is just time passing.
    pub fn is_calm(&self, gauge: usize) -> bool {
        self.changes[gauge] <= self.beats / CALM_BEATS
    }

    pub fn has_few_values(&self, gauge: usize) -> bool {
        self.value_counts[gauge] <= FEW_VALUES
    }

    pub fn add(&mut self, beats: u32, changes: &[u64]) {
        self.beats += u64::from(beats);
        self.changes.iter_mut().zip(changes).for_each(|(sum, more)| *sum += more);
    }
}

/// What a new node has won.
#[derive(Clone, Copy, Default)]
pub(crate) struct Gain {
    pub has_new_code: bool,
    /// A new claim, or a record that is no matter of routine.
    pub is_advance: bool,
}

pub(crate) struct Archive {
    /// A node comes after its parent.
    pub nodes: Vec<Node>,
    pub cells: Vec<Cell>,
    cell_ids: FxHashMap<u64, CellId>,
    pub claims: FxHashMap<u64, KnownClaim>,
    pub habits: Habits,
    pub pools: Pools,
    bytes: usize,
}

impl Archive {
    pub fn new(gauges: usize) -> Self {
        Self {
            nodes: Vec::new(),
            cells: Vec::new(),
            cell_ids: FxHashMap::default(),
            claims: FxHashMap::default(),
            habits: Habits { beats: 0, changes: vec![0; gauges], value_counts: vec![0; gauges] },
            pools: Pools::default(),
            bytes: 0,
        }
    }

    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn cell(&self, key: u64) -> Option<&Cell> {
        self.cell_ids.get(&key).map(|&id| &self.cells[id as usize])
    }

    /// A node and those that lead to it, back to the root.
    pub fn path_up(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| (id != ROOT).then(|| self.node(id).parent))
    }

    /// The beats that lead from a node to one below it.
    pub fn script_between(&self, upper: NodeId, lower: NodeId) -> Script {
        let path: Vec<NodeId> = self.path_up(lower).take_while(|&id| id != upper).collect();
        let mut script = Script::default();
        path.iter().rev().for_each(|&id| script.append(&self.node(id).script));
        script
    }

    #[inline]
    pub fn is_beaten_by(&self, mark: &Mark) -> bool {
        let is_full = self.bytes > BYTES_MAX;
        let Some(cell) = self.cell(mark.key) else {
            return !is_full || matches!(mark.pool, Pool::Code | Pool::Values | Pool::Records);
        };
        if mark.merit != cell.merit {
            return mark.merit > cell.merit && !(is_full && mark.is_routine);
        }
        // To ask for a clear gain keeps a cell from changing hands all the time.
        !is_full && mark.depth < cell.depth - cell.depth / 8
    }

    /// Adds a node that makes these claims first on its path, and gives it the cells that it wins.
    pub fn add(&mut self, mut node: Node, claims: &[u64], marks: &[Mark]) -> (NodeId, Gain) {
        let id = self.nodes.len() as NodeId;
        node.claims = claims.iter().map(|&key| self.claim_id(key)).collect();
        self.bytes += size_of::<Node>() + node.script.bytes() + size_of_val(&*node.claims);
        self.nodes.push(node);
        let mut gain = Gain::default();
        let mut wins = [0; SORTS];
        for mark in marks {
            if self.is_beaten_by(mark) {
                let wins = &mut wins[mark.pool.sort()];
                let has_more_merit = self.award(mark, id, *wins / WINS_PER_HANDICAP);
                *wins += u32::from(has_more_merit);
                let is_weighty = matches!(mark.pool, Pool::Code | Pool::Values | Pool::Records);
                gain.has_new_code |= has_more_merit && mark.pool == Pool::Code;
                gain.is_advance |= has_more_merit && is_weighty && !mark.is_routine;
            }
        }
        (id, gain)
    }

    fn claim_id(&mut self, key: u64) -> u32 {
        let next = self.claims.len() as u32;
        let id = self.claims.entry(key).or_insert(KnownClaim { id: next, count_classes: 0 }).id;
        if let (true, Claim::Value { gauge, .. }) = (id == next, Claim::of(key)) {
            self.habits.value_counts[gauge] += 1;
        }
        id
    }

    /// Says whether the cell is new or has more merit, and has not just come nearer.
    fn award(&mut self, mark: &Mark, node: NodeId, handicap: u32) -> bool {
        let Mark { key, pool, merit, depth, is_routine } = *mark;
        let mut won = Cell { pool, node, merit, depth, is_tried: false };
        let next = self.cells.len() as CellId;
        let id = *self.cell_ids.entry(key).or_insert(next);
        let Some(cell) = self.cells.get_mut(id as usize) else {
            self.cells.push(won);
            self.pools.add(pool, id, handicap);
            self.bytes += CELL_BYTES;
            return true;
        };
        let has_more_merit = merit > cell.merit;
        won.is_tried = cell.is_tried && !has_more_merit;
        *cell = won;
        if !is_routine {
            self.pools.renew(pool, id, has_more_merit);
        }
        has_more_merit
    }

    /// A state to go on from, and the pool that it was chosen for.
    pub fn choose(&mut self, rng: &mut Rng) -> (NodeId, Option<Pool>) {
        let Self { nodes, cells, pools, .. } = self;
        let progress_of = |cell: CellId| nodes[cells[cell as usize].node as usize].progress;
        let Some((pool, cell, times)) = pools.choose(rng, progress_of) else { return (ROOT, None) };
        // A state that has led nowhere so far may be doomed.
        let retreat_max = (times / CHOICES_PER_RETREAT).min(RETREAT_NODES_MAX);
        let retreat = if rng.bool() { rng.u32(..=retreat_max) } else { 0 };
        let is_open = |&id: &NodeId| !self.node(id).is_end && !self.node(id).is_barred;
        let open = self.path_up(self.cells[cell as usize].node).filter(is_open);
        // The root comes before a game's boot, which is not worth playing again.
        let later = open.take(retreat as usize + 1).filter(|&id| id != ROOT).last();
        (later.unwrap_or(ROOT), Some(pool))
    }

    /// Bars the nodes below those that are barred, and opens their cells to any other state.
    pub fn spread_bars(&mut self) {
        for id in 1..self.nodes.len() {
            self.nodes[id].is_barred |= self.node(self.nodes[id].parent).is_barred;
        }
        for cell in self.cells.iter_mut().filter(|cell| self.nodes[cell.node as usize].is_barred) {
            cell.depth = u32::MAX;
            cell.is_tried = false;
            if cell.pool == Pool::Records {
                cell.merit = i64::MIN;
            }
        }
    }
}
