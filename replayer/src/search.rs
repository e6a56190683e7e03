//! Finds where a program keeps a value, from what it was at some positions of a run.

use std::str::FromStr;
use std::sync::Arc;

use serde::Serialize;
use tracedb_model::{
    Address, ByteOrder, Error, Machine, MemoryType, Position, Region, Result, Step, Value,
};
use tracedb_query::HeldMemory;
use tracedb_store::Run;

use crate::Replayer;

/// A search keeps memory, and lets go of it, in pieces of this size.
const BLOCK_BYTES: usize = 4096;
/// The types that are tried for a number where none is given.
const INTEGER_TYPES: [&str; 3] = ["u8", "u16", "u32"];
const SIGNED_TYPES: [&str; 3] = ["i8", "i16", "i32"];
const FLOAT_TYPES: [&str; 4] = ["f32", "f64", "mbf32", "mbf64"];

/// What is known of the value at one moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Relation {
    Is(Value),
    /// These compare with the moment before. On the first they say nothing.
    Any,
    Changed,
    Same,
    Rose,
    Fell,
}

impl Relation {
    pub fn parse(text: &str) -> Self {
        match text.trim().to_ascii_lowercase().as_str() {
            "any" => Self::Any,
            "changed" => Self::Changed,
            "same" => Self::Same,
            "rose" => Self::Rose,
            "fell" => Self::Fell,
            _ => Self::Is(Value::parse(text.trim())),
        }
    }

    fn value(&self) -> Option<&Value> {
        match self {
            Self::Is(value) => Some(value),
            _ => None,
        }
    }

    fn holds(&self, ty: MemoryType, before: Option<&Value>, now: &Value) -> bool {
        let order = || before?.as_float()?.partial_cmp(&now.as_float()?);
        match (self, now) {
            // What a game shows of a float is rounded.
            (Self::Is(wanted), Value::Float(float)) => {
                let tolerance = if ty.size() == 4 { 1e-6 } else { 1e-12 };
                wanted
                    .as_float()
                    .is_some_and(|wanted| (wanted - float).abs() <= wanted.abs() * tolerance)
            }
            (Self::Is(wanted), _) => wanted == now,
            _ if before.is_none() => now.is_known(),
            (Self::Any, _) => true,
            (Self::Changed, _) => before != Some(now),
            (Self::Same, _) => before == Some(now),
            (Self::Rose, _) => order().is_some_and(|order| order.is_lt()),
            (Self::Fell, _) => order().is_some_and(|order| order.is_gt()),
        }
    }
}

/// `turn:3=25000`, or a position and `changed`, `same`, `rose`, `fell` or `any`.
#[derive(Clone, Debug, PartialEq)]
pub struct Clue {
    pub at: Position,
    pub relation: Relation,
}

impl FromStr for Clue {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            Error::invalid(format!(
                "`{text}` is no clue: write POSITION=VALUE, such as turn:3=25000"
            ))
        };
        let (at, relation) = text.split_once('=').ok_or_else(wrong)?;
        Ok(Self { at: at.parse()?, relation: Relation::parse(relation) })
    }
}

/// A place that fits every clue so far.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// What `get`, `why` and `--watch` take.
    pub expression: String,
    pub address: u64,
    /// Its value at each clue.
    pub values: Vec<Value>,
}

/// A search that is narrowed by one look at memory after another.
pub struct Search {
    types: Vec<MemoryType>,
    /// Those where a place still fits, by address. None before the first look.
    blocks: Option<Vec<Block>>,
    /// Those that still fit, each with its value at every look. None before the first.
    registers: Option<Vec<(String, Vec<Value>)>>,
}

/// The places that start within [`BLOCK_BYTES`] of one region.
struct Block {
    region: usize,
    offset: usize,
    start: Address,
    /// Its bytes at each look, and those after it that its last places reach. Looks that saw the
    /// same share one copy.
    looks: Vec<Arc<[u8]>>,
    /// For each type, the places that still fit.
    fitting: Vec<Places>,
}

/// A bit for each place of a block.
#[derive(Clone)]
struct Places([u64; BLOCK_BYTES / 64]);

impl Places {
    const ALL: Self = Self([u64::MAX; BLOCK_BYTES / 64]);

    fn iter(&self) -> impl Iterator<Item = usize> + use<> {
        let words = self.0.into_iter().enumerate().filter(|&(_, word)| word != 0);
        words.flat_map(|(index, word)| {
            (0..64).filter(move |bit| word >> bit & 1 != 0).map(move |bit| index * 64 + bit)
        })
    }

    fn retain(&mut self, fits: impl Fn(usize) -> bool) {
        for place in self.iter() {
            if !fits(place) {
                self.0[place / 64] &= !(1 << (place % 64));
            }
        }
    }

    fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

impl Block {
    /// Takes a look, and says whether any place still fits.
    fn narrow(&mut self, types: &[MemoryType], bytes: &[u8], relation: &Relation) -> bool {
        let before = self.looks.last();
        let unchanged = before.filter(|before| ***before == *bytes);
        match (relation, unchanged) {
            (Relation::Any | Relation::Same, Some(_)) => {}
            (Relation::Changed | Relation::Rose | Relation::Fell, Some(_)) => return false,
            _ => {
                for (&ty, places) in types.iter().zip(&mut self.fitting) {
                    places.retain(|place| {
                        let before = before.map(|before| read(ty, before, place));
                        relation.holds(ty, before.as_ref(), &read(ty, bytes, place))
                    });
                }
            }
        }
        if self.count() == 0 {
            return false;
        }
        self.looks.push(unchanged.map_or_else(|| Arc::from(bytes), Arc::clone));
        true
    }

    fn count(&self) -> usize {
        self.fitting.iter().map(Places::count).sum()
    }
}

/// The names of the types that can hold these values.
fn suitable_types(values: &[&Value]) -> Vec<String> {
    for value in values {
        if let Value::Text(text) = value {
            return vec![format!("text{}", text.chars().count())];
        }
    }
    let is_negative = |value: &&Value| value.as_float().is_some_and(f64::is_sign_negative);
    let names = if values.is_empty() {
        INTEGER_TYPES[..2].to_vec()
    } else if values.iter().any(is_negative) {
        [&SIGNED_TYPES[..], &FLOAT_TYPES].concat()
    } else {
        [&INTEGER_TYPES[..], &FLOAT_TYPES].concat()
    };
    names.into_iter().map(str::to_owned).collect()
}

impl Search {
    /// With no types given, it tries those that can hold the values that the relations name.
    pub fn new<'a>(
        types: &[String],
        relations: impl Iterator<Item = &'a Relation>,
        order: ByteOrder,
    ) -> Result<Self> {
        let values: Vec<&Value> = relations.filter_map(Relation::value).collect();
        let names = if types.is_empty() { suitable_types(&values) } else { types.to_vec() };
        let parse = |name: &String| {
            MemoryType::parse(name, order)
                .ok_or_else(|| Error::invalid(format!("`{name}` is no type")))
        };
        Ok(Self {
            types: names.iter().map(parse).collect::<Result<_>>()?,
            blocks: None,
            registers: None,
        })
    }

    /// Keeps the places that fit the memory as it is now. It copies only the blocks that have such
    /// a place, and have changed since the last look.
    pub fn narrow(&mut self, regions: &[Region], relation: &Relation) {
        let Some(mut blocks) = self.blocks.take() else {
            self.blocks = Some(self.first_look(regions, relation));
            return;
        };
        blocks.retain_mut(|block| {
            let memory = regions.get(block.region).map_or(&[][..], |region| region.bytes);
            block.narrow(&self.types, self.block_bytes(memory, block.offset), relation)
        });
        self.blocks = Some(blocks);
    }

    /// Keeps the registers that fit as they are now.
    pub(crate) fn narrow_registers(&mut self, machine: &dyn Machine, relation: &Relation) {
        let all = || machine.registers().into_iter().map(|name| (name, Vec::new())).collect();
        let ty = self.types[0];
        self.registers.get_or_insert_with(all).retain_mut(|(name, values)| {
            let now = machine.value(name).unwrap_or_default();
            // A register has no sign, so a negative number is there as its bits.
            let has_bits = |wanted: i128| {
                [8, 16, 32].iter().any(|bits| now.as_int() == Some(wanted + (1 << bits)))
            };
            let is_negated =
                relation.value().and_then(Value::as_int).is_some_and(|it| it < 0 && has_bits(it));
            let fits = is_negated || relation.holds(ty, values.last(), &now);
            values.push(now);
            fits
        });
    }

    /// The registers that fit, each with its value at every look.
    pub fn registers(&self) -> &[(String, Vec<Value>)] {
        self.registers.as_deref().unwrap_or_default()
    }

    fn first_look(&self, regions: &[Region], relation: &Relation) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::new();
        for (index, region) in regions.iter().enumerate() {
            // Blank memory is many equal blocks, of which the first answers for the rest.
            let mut previous: Option<(&[u8], bool)> = None;
            for offset in (0..region.bytes.len()).step_by(BLOCK_BYTES) {
                let bytes = self.block_bytes(region.bytes, offset);
                let mut block = Block {
                    region: index,
                    offset,
                    start: region.start + offset as u64,
                    looks: Vec::new(),
                    fitting: vec![Places::ALL; self.types.len()],
                };
                let fits = match previous {
                    Some((like, fits)) if like == bytes => {
                        if fits && let Some(like) = blocks.last() {
                            block.looks.clone_from(&like.looks);
                            block.fitting.clone_from(&like.fitting);
                        }
                        fits
                    }
                    _ => block.narrow(&self.types, bytes, relation),
                };
                previous = Some((bytes, fits));
                if fits {
                    blocks.push(block);
                }
            }
        }
        blocks
    }

    fn block_bytes<'a>(&self, memory: &'a [u8], offset: usize) -> &'a [u8] {
        let overhang = self.types.iter().map(|ty| ty.size() - 1).max().unwrap_or(0);
        let rest = memory.get(offset..).unwrap_or_default();
        &rest[..rest.len().min(BLOCK_BYTES + overhang)]
    }

    pub fn count(&self) -> usize {
        self.blocks.iter().flatten().map(Block::count).sum()
    }

    /// The first `limit` places that fit, by address.
    pub fn found(&self, limit: usize) -> Vec<Found> {
        let mut found = Vec::new();
        for block in self.blocks.iter().flatten() {
            if found.len() >= limit {
                break;
            }
            for (&ty, places) in self.types.iter().zip(&block.fitting) {
                found.extend(places.iter().take(limit).map(|place| {
                    let Address(address) = block.start + place as u64;
                    let values = block.looks.iter().map(|bytes| read(ty, bytes, place)).collect();
                    Found { expression: format!("{ty}[{address:#06x}]"), address, values }
                }));
            }
        }
        found.sort_by_key(|found| found.address);
        found.truncate(limit);
        found
    }
}

fn read(ty: MemoryType, bytes: &[u8], place: usize) -> Value {
    ty.decode(bytes.get(place..).unwrap_or_default())
}

/// The regions that are called `ram`, or else the first.
pub fn main_memory(mut regions: Vec<Region>) -> Vec<Region> {
    let is_ram = |region: &Region| region.name == "ram";
    if regions.iter().any(is_ram) {
        regions.retain(is_ram);
    } else {
        regions.truncate(1);
    }
    regions
}

/// Searches all the memory that a run holds. Of a log's, that is what it has shown by the earliest
/// clue.
pub fn search_held(
    run: &Run,
    mut memory: HeldMemory,
    clues: &[Clue],
    types: &[String],
) -> Result<Search> {
    let relations = clues.iter().map(|clue| &clue.relation);
    let mut search = Search::new(types, relations, ByteOrder::Little)?;
    let steps = clues.iter().map(|clue| run.step_of(&clue.at)).collect::<Result<Vec<Step>>>()?;
    memory.go_to(steps.iter().copied().min().unwrap_or_default())?;
    let extents: Vec<(Address, usize)> = memory
        .with_regions(|regions| regions.iter().map(|it| (it.start, it.bytes.len())).collect());
    for (clue, step) in clues.iter().zip(steps) {
        memory.go_to(step)?;
        let read = |&(start, size): &(Address, usize)| {
            (start, memory.read(start.0, size).unwrap_or_default())
        };
        let pieces: Vec<_> = extents.iter().map(read).collect();
        let regions = pieces.iter().map(|(start, bytes)| Region { name: "", start: *start, bytes });
        search.narrow(&regions.collect::<Vec<_>>(), &clue.relation);
    }
    Ok(search)
}

impl Replayer {
    /// Searches the run's main memory and registers for the places that fit every clue.
    pub fn search(&self, run: &Run, clues: &[Clue], types: &[String]) -> Result<Search> {
        let order = self.inspect(run, Step::ZERO, |machine| match machine.regions()[..] {
            [] => Err(Error::invalid(format!("`{}` has no memory to search", run.info().machine))),
            _ => Ok(machine.byte_order()),
        })?;
        let mut search = Search::new(types, clues.iter().map(|clue| &clue.relation), order)?;
        for clue in clues {
            self.inspect(run, run.step_of(&clue.at)?, |machine| {
                search.narrow(&machine.regions()[..1], &clue.relation);
                search.narrow_registers(machine, &clue.relation);
                Ok(())
            })?;
        }
        Ok(search)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND_REGION: u64 = 0x10_0000;

    fn regions(memories: &[Vec<u8>; 2]) -> [Region<'_>; 2] {
        [
            Region { name: "ram", start: Address::ZERO, bytes: &memories[0] },
            Region { name: "video", start: Address(SECOND_REGION), bytes: &memories[1] },
        ]
    }

    /// Tries each type at each address against whole copies of the memory.
    fn plain_search(types: &[MemoryType], looks: &[([Vec<u8>; 2], Relation)]) -> Vec<String> {
        let mut found = Vec::new();
        for (region, start) in [0, SECOND_REGION].into_iter().enumerate() {
            for at in 0..looks[0].0[region].len() {
                for &ty in types {
                    let values: Vec<Value> =
                        looks.iter().map(|(memory, _)| ty.decode(&memory[region][at..])).collect();
                    let fits = |look: usize| {
                        let before = look.checked_sub(1).map(|look| &values[look]);
                        looks[look].1.holds(ty, before, &values[look])
                    };
                    if (0..looks.len()).all(fits) {
                        found.push(format!("{ty}[{:#06x}] {values:?}", start + at as u64));
                    }
                }
            }
        }
        found
    }

    #[test]
    fn it_finds_what_trying_every_address_finds() {
        let mut searches_with_finds = 0;
        for seed in 0..25 {
            let mut random = fastrand::Rng::with_seed(seed);
            let types = ["u8".to_owned(), "u32".to_owned()];
            let mut search = Search::new(&types, [].iter(), ByteOrder::Little).unwrap();
            let mut memories = [vec![0; 4 * BLOCK_BYTES + 2], vec![0; 100]];
            let mut looks = Vec::new();
            for _ in 0..random.usize(1..4) {
                // Most writes are near the end of a block, where a value reaches into the next.
                let edge = random.usize(1..=4) * BLOCK_BYTES;
                memories[0][edge - 2 + random.usize(..4)] = random.u8(..3);
                memories[1][random.usize(96..100)] = random.u8(..3);
                let relations = ["0", "1", "any", "any", "same", "changed", "rose", "fell"];
                let relation = Relation::parse(random.choice(relations).unwrap());
                search.narrow(&regions(&memories), &relation);
                looks.push((memories.clone(), relation));
            }
            let expected = plain_search(&search.types, &looks);
            searches_with_finds += usize::from(!expected.is_empty());
            assert_eq!(search.count(), expected.len(), "seed {seed}");
            for limit in [3, usize::MAX] {
                let found = search.found(limit).into_iter();
                let found = found.map(|it| format!("{} {:?}", it.expression, it.values));
                assert!(found.eq(expected.iter().take(limit).cloned()), "seed {seed}");
            }
        }
        assert!(searches_with_finds >= 12, "{searches_with_finds}");
    }

    #[test]
    fn it_copies_only_blocks_that_fit_and_have_changed() {
        let copies = |search: &Search| {
            let looks = search.blocks.iter().flatten().flat_map(|block| &block.looks);
            looks.map(|look| look.as_ptr()).collect::<std::collections::BTreeSet<_>>().len()
        };
        let mut memories = [vec![0; 16 << 20], Vec::new()];
        let mut search = Search::new(&["u8".to_owned()], [].iter(), ByteOrder::Little).unwrap();
        search.narrow(&regions(&memories), &Relation::Any);
        search.narrow(&regions(&memories), &Relation::Same);
        assert_eq!((search.count(), copies(&search)), (16 << 20, 1));
        memories[0][5_000_000] = 9;
        search.narrow(&regions(&memories), &Relation::Rose);
        assert_eq!((search.count(), copies(&search)), (1, 2));
    }
}
