//! Which quick form a slot has.

use crate::instruction::{FIRST_GLOBAL, STACK};
use crate::opcodes::Op;
use crate::slot::{Kind, Slot, Target};

/// What is known of an instruction before it runs. `quick` runs it, and `linking` compiles it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A jump, or the link that ends a stretch.
    Jump,
    Call {
        arguments: u8,
        is_linked: bool,
        pops: bool,
        covers: bool,
    },
    Return(Kind),
    /// `storeb` or `storew`.
    Write(Op, [Kind; 3]),
    /// `set_attr` or `clear_attr`.
    Attribute(Op, [Kind; 2]),
    Compute(Op, [Kind; 2], Keeping),
    Test(Op, [Kind; 2], Branching),
    /// `je` with three or four operands.
    EqualAny {
        count: u8,
        pops: bool,
        branching: Branching,
    },
    /// `inc_chk` or `dec_chk`, with the kind of its limit and of the variable that it counts in.
    Count(Op, Kind, Keeping, Branching),
    /// `get_child` or `get_sibling`.
    Walk(Op, Kind, Keeping, Branching),
    /// Of a string, a character or an object's name.
    Print(Op),
    /// The first slot of a loop of three that copies a table, by how it loads and how it counts.
    Copy(Op, Op),
}

/// Where a result goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    Pushed,
    Local,
    Global,
}

impl Keeping {
    #[inline(always)]
    pub fn of(variable: u8) -> Self {
        match variable {
            STACK => Self::Pushed,
            1..FIRST_GLOBAL => Self::Local,
            _ => Self::Global,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Branching {
    /// The condition on which the branch is taken.
    pub when: bool,
    /// Whether taking it returns from the routine.
    pub returns: bool,
    /// Whether its ways are marked for coverage.
    pub covers: bool,
}

/// What forms are chosen for beside their slots, so that none has to ask as it runs.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Conditions {
    pub covers: bool,
    /// The globals from this variable on lie outside dynamic memory.
    pub writable_variables: usize,
}

impl Form {
    pub fn of(slot: &Slot, conditions: &Conditions) -> Option<Self> {
        use Op::*;
        let is_writable = usize::from(slot.store) < conditions.writable_variables;
        if slot.pops() > 1 || slot.target == Target::Unlinked || !is_writable {
            return None;
        }
        let [a, b, c, _] = slot.sources.map(|source| source.kind);
        let pops = slot.pops() > 0;
        let covers = conditions.covers;
        let is_linked = slot.target == Target::Linked;
        let branching = Branching { when: slot.flag, returns: !is_linked, covers };
        let keeping = Keeping::of(slot.store);
        let named = u8::try_from(slot.sources[0].constant).unwrap_or(STACK);
        let can_count = named != STACK && usize::from(named) < conditions.writable_variables;
        Some(match slot.op {
            Link | Jump => Self::Jump,
            Call if is_linked || a != Kind::Constant => {
                Self::Call { arguments: slot.source_count - 1, is_linked, pops, covers }
            }
            Return => Self::Return(a),
            StoreByte | StoreWord => Self::Write(slot.op, [a, b, c]),
            SetAttribute | ClearAttribute => Self::Attribute(slot.op, [a, b]),
            Move | Or | And | Add | Subtract | Multiply | Divide | Remainder | LoadWord
            | LoadByte | GetParent | GetProperty | GetPropertyAddress | GetPropertyLength => {
                Self::Compute(slot.op, [a, b], keeping)
            }
            Equal | Less | Greater | IsChildOf | TestBits | TestAttribute => {
                Self::Test(slot.op, [a, b], branching)
            }
            EqualAny => Self::EqualAny { count: slot.source_count, pops, branching },
            IncrementCheck | DecrementCheck if can_count => {
                Self::Count(slot.op, b, Keeping::of(named), branching)
            }
            GetChild | GetSibling => Self::Walk(slot.op, a, keeping, branching),
            Print | PrintPacked | PrintObject | PrintCharacter => Self::Print(slot.op),
            _ => return None,
        })
    }
}
