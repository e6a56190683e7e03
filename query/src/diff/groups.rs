//! The fourth stage: gathers differences by cause, and finds from where on the runs stay apart.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::Result;

use super::alignment::window::Moment;
use super::differences::describer::Describer;
use super::differences::{Body, Found};
use super::{Category, Difference, LEFT, RIGHT};

/// Further causes share one group for each category.
const GROUPS_MAX: usize = 10_000;
const RANGES_MAX: usize = 256;
/// So many of the first ranges are never merged.
const RANGES_EXACT: usize = 16;
/// Runs that have parted still answer some commands alike, so an unrelated reply outweighs so many.
const RELATED_PER_UNRELATED: u64 = 2;
const UNRELATED_MIN: u64 = 3;
const UNRELATED_KEY: &str = "text:output unrelated";

/// The differences that have one cause.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Group {
    pub key: String,
    pub count: u64,
    pub first: Difference,
    #[serde(flatten)]
    pub extent: Extent,
    /// Whether it first shows after the replies have parted, and so may only follow from that.
    pub after_parting: bool,
}

/// Where something differs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Extent {
    /// At how many of the compared steps, turns or events.
    #[serde(with = "super::json")]
    #[schemars(with = "tracedb_model::Step")]
    pub moments: u64,
    /// In how many unbroken stretches of them.
    pub stretches: u64,
    /// One for each stretch. Beyond a few hundred, near ones are merged.
    pub ranges: Vec<StepRange>,
    /// Whether it still differs at the last moment that was compared.
    pub lasts_to_end: bool,
}

/// The first and the last of some steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct StepRange {
    #[serde(serialize_with = "super::json::pair")]
    #[schemars(with = "[tracedb_model::Step; 2]")]
    pub left: [u64; 2],
    #[serde(serialize_with = "super::json::pair")]
    #[schemars(with = "[tracedb_model::Step; 2]")]
    pub right: [u64; 2],
    /// The left's turns.
    pub turns: [u64; 2],
    #[serde(skip)]
    pub(super) places: [u64; 2],
}

/// The difference from which the runs never come together again.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Parting {
    pub first: Difference,
    /// The steps, turns or events that were compared from there on.
    #[serde(with = "super::json")]
    #[schemars(with = "tracedb_model::Step")]
    pub moments: u64,
    /// How many of the replies from there on have next to nothing in common.
    pub unrelated_replies: u64,
}

#[derive(Clone, Default)]
struct Tracker {
    moments: u64,
    stretches: u64,
    ranges: Vec<[Moment; 2]>,
    /// Ranges that are nearer than this have been merged.
    merged_gap: u64,
}

impl Tracker {
    /// Says whether this starts a stretch.
    fn add(&mut self, first: Moment, last: Moment) -> bool {
        let may_merge = self.ranges.len() > RANGES_EXACT;
        match self.ranges.last_mut() {
            Some([_, end]) if first.place <= end.place + 1 => {
                self.moments += last.place.saturating_sub(end.place);
                *end = if last.place > end.place { last } else { *end };
                return false;
            }
            Some([_, end]) if may_merge && first.place - end.place < self.merged_gap => *end = last,
            _ => self.ranges.push([first, last]),
        }
        self.moments += last.place - first.place + 1;
        self.stretches += 1;
        while self.ranges.len() > RANGES_MAX {
            self.merged_gap = (self.merged_gap * 2).max(4);
            let mut later = self.ranges.split_off(RANGES_EXACT);
            later.dedup_by(|[start, last], [_, end]| {
                let is_near = start.place - end.place < self.merged_gap;
                *end = if is_near { *last } else { *end };
                is_near
            });
            self.ranges.append(&mut later);
        }
        true
    }

    fn lasts_to(&self, end: Moment) -> bool {
        self.ranges.last().is_some_and(|[_, last]| last.place + 1 >= end.place)
    }

    fn extent(&self, describer: &mut Describer) -> Result<Extent> {
        let clocks = &mut describer.clocks;
        let mut ranges = Vec::with_capacity(self.ranges.len());
        for [first, last] in &self.ranges {
            let from = clocks.steps(first.ticks)?;
            let to = clocks.steps(last.ticks)?;
            let turns = [clocks.turns(first.ticks)?[LEFT], clocks.turns(last.ticks)?[LEFT]];
            ranges.push(StepRange {
                left: [from[LEFT], to[LEFT]],
                right: [from[RIGHT], to[RIGHT]],
                turns,
                places: [first.place, last.place],
            });
        }
        let lasts_to_end = self.lasts_to(describer.reach.end);
        Ok(Extent { moments: self.moments, stretches: self.stretches, ranges, lasts_to_end })
    }
}

struct Gathering {
    key: String,
    first: Difference,
    place: u64,
    count: u64,
    tracker: Tracker,
}

impl Gathering {
    fn new(key: String, first: Difference, place: u64) -> Self {
        Self { key, first, place, count: 0, tracker: Tracker::default() }
    }

    fn add(&mut self, found: &Found) {
        self.count += u64::from(found.is_new);
        self.tracker.add(found.at, found.last);
    }
}

/// The latest stretch of turns in which unrelated replies prevail.
struct Estrangement {
    /// Those of its unrelated replies whose cause was not seen before it.
    replies: Gathering,
    unrelated: u64,
    last_turn: u64,
}

impl Estrangement {
    /// Whether it still prevails when the turns before `turn` have passed.
    fn prevails_until(&self, turn: u64) -> bool {
        let related = (turn - self.replies.first.turn).saturating_sub(self.unrelated);
        related < self.unrelated * RELATED_PER_UNRELATED
    }
}

#[derive(Default)]
pub struct Grouper {
    groups: Vec<Gathering>,
    by_key: FxHashMap<String, usize>,
    by_pair: FxHashMap<usize, usize>,
    apart: Tracker,
    signals_apart: Tracker,
    /// What starts the last stretch of `signals_apart`.
    last_onset: Option<Found>,
    estrangement: Option<Estrangement>,
}

/// What the differences add up to.
pub struct Grouping {
    pub groups: Vec<Group>,
    /// The moments at which anything differs.
    pub apart: Extent,
    pub parting: Option<Parting>,
}

impl Grouper {
    pub fn add(&mut self, found: Found, describer: &mut Describer) -> Result<()> {
        if !matches!(found.category(), Category::Missing | Category::Ending) && !found.is_beyond {
            self.apart.add(found.at, found.last);
        }
        let known = match &found.body {
            Body::Signal { pair, .. } => self.by_pair.get(pair),
            Body::Other(difference) => self.by_key.get(difference.group_key()),
        };
        let index = match known {
            Some(&index) => index,
            None => self.start_group(&found, describer)?,
        };
        self.groups[index].add(&found);
        match &found.body {
            Body::Signal { .. } => {
                let is_onset = self.signals_apart.add(found.at, found.last);
                if is_onset {
                    self.last_onset = Some(found);
                }
            }
            Body::Other(difference) if is_unrelated(difference) => {
                self.add_unrelated(&found, difference.turn, index, describer)?;
            }
            Body::Other(_) => {}
        }
        Ok(())
    }

    fn add_unrelated(
        &mut self,
        found: &Found,
        turn: u64,
        group: usize,
        describer: &mut Describer,
    ) -> Result<()> {
        let estrangement = match self.estrangement.take().filter(|it| it.prevails_until(turn)) {
            Some(estrangement) => estrangement,
            None => {
                let first = describer.describe(found)?;
                let replies = Gathering::new(UNRELATED_KEY.to_owned(), first, found.at.place);
                Estrangement { replies, unrelated: 0, last_turn: turn }
            }
        };
        let estrangement = self.estrangement.insert(estrangement);
        estrangement.unrelated += 1;
        estrangement.last_turn = turn;
        let group = &self.groups[group];
        if group.place >= estrangement.replies.place && is_unrelated(&group.first) {
            estrangement.replies.add(found);
        }
        Ok(())
    }

    fn start_group(&mut self, found: &Found, describer: &mut Describer) -> Result<usize> {
        let mut first = describer.describe(found)?;
        let mut key = first.group_key().to_owned();
        if self.groups.len() >= GROUPS_MAX && found.category() < Category::Ending {
            key = format!("{}:*", first.category.name());
            first.key.clone_from(&key);
            first.summary = format!("further causes, such as {}", first.summary);
        }
        let index = *self.by_key.entry(key.clone()).or_insert(self.groups.len());
        if index == self.groups.len() {
            self.groups.push(Gathering::new(key, first, found.at.place));
        }
        if let Body::Signal { pair, .. } = found.body {
            self.by_pair.insert(pair, index);
        }
        Ok(index)
    }

    pub fn finish(mut self, describer: &mut Describer) -> Result<Grouping> {
        let end = describer.reach.end;
        let mut parting = None;
        // A signal that stays different may be harmless, so it puts no later group in the shade.
        let mut parted_at = u64::MAX;
        if let Some(Estrangement { replies, unrelated, .. }) =
            self.lasting_estrangement(describer)?
        {
            parted_at = replies.place;
            let moments = end.place.saturating_sub(parted_at);
            parting = Some(Parting {
                first: replies.first.clone(),
                moments,
                unrelated_replies: unrelated,
            });
            self.merge_unrelated(replies);
        } else if self.signals_apart.lasts_to(end)
            && let Some(onset) = &self.last_onset
        {
            let moments = end.place.saturating_sub(onset.at.place);
            parting =
                Some(Parting { first: describer.describe(onset)?, moments, unrelated_replies: 0 });
        }
        let mut groups = Vec::with_capacity(self.groups.len());
        for Gathering { key, first, place, count, tracker } in self.groups {
            let extent = tracker.extent(describer)?;
            groups.push(Group { key, count, first, extent, after_parting: place > parted_at });
        }
        Ok(Grouping { groups, apart: self.apart.extent(describer)?, parting })
    }

    fn lasting_estrangement(&mut self, describer: &mut Describer) -> Result<Option<Estrangement>> {
        let reach = describer.reach;
        let ends_early = reach.left_over != [0; 2];
        let last_ticks = reach.end.ticks.map(|tick| tick.max(1) - 1);
        let end_turn = describer.clocks.turns(last_ticks)?[LEFT] + 1;
        let is_lasting = |it: &Estrangement| {
            it.prevails_until(end_turn.max(it.last_turn + 1))
                && (it.unrelated >= UNRELATED_MIN || ends_early)
        };
        Ok(self.estrangement.take().filter(is_lasting))
    }

    /// Makes one group of the unrelated replies from the parting on.
    fn merge_unrelated(&mut self, mut replies: Gathering) {
        self.groups.retain(|group| group.place < replies.place || !is_unrelated(&group.first));
        replies.first.key = UNRELATED_KEY.to_owned();
        replies.first.summary = "replies with next to nothing in common".to_owned();
        if let Some(passage) = &mut replies.first.passage {
            passage.label = "another reply, once parted";
        }
        let at = self.groups.partition_point(|group| group.place <= replies.place);
        self.groups.insert(at, replies);
    }
}

fn is_unrelated(difference: &Difference) -> bool {
    difference.passage.as_ref().is_some_and(|passage| passage.is_unrelated)
}
