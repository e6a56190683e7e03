//! Compiles the quick forms, alone and in the sequences that compilers of stories often write, and
//! finds a slot's among them.
//!
//! What a chain costs is mostly its jumps, and a sequence has one for all of its instructions.

use crate::chain::{Chain, Link, Links, Then};
use crate::form::Form::{Compute, Count, Test, Walk, Write};
use crate::form::Keeping::{Global, Local, Pushed};
use crate::form::{Branching, Conditions, Form, Keeping};
use crate::opcodes::Op::{
    self, Add, And, ClearAttribute, DecrementCheck, Divide, Equal, GetChild, GetParent,
    GetProperty, GetPropertyAddress, GetPropertyLength, GetSibling, Greater, IncrementCheck,
    IsChildOf, Less, LoadByte, LoadWord, Move, Multiply, Or, Remainder, SetAttribute, StoreByte,
    StoreWord, Subtract, TestAttribute, TestBits,
};
use crate::slot::Kind::{self, Constant, Stack, Variable};
use crate::slot::Slot;

/// How many slots a slot's links may depend on, with itself.
pub const SEQUENCE_MAX: usize = 3;

const IF: Branching = Branching { when: true, returns: false, covers: false };
const UNLESS: Branching = Branching { when: false, ..IF };
const RETURN_IF: Branching = Branching { returns: true, ..IF };
const RETURN_UNLESS: Branching = Branching { returns: true, ..UNLESS };

/// The link that runs a constant form, or two in a row.
macro_rules! link {
    ($first:expr $(, $second:expr)?) => {{
        let link: Link = |cpu, code, at, spare_steps, held| {
            let mut chain = Chain { cpu, code, at, spare_steps, held };
            let then = chain.run(const { &$first });
            $(let then = match then {
                Then::Next | Then::NextHolding => chain.step_over().run(const { &$second }),
                _ => return chain.go(then),
            };)?
            chain.go(then)
        };
        Some(link)
    }};
}

/// Compiles `$body` once for each choice of the constants. It gives the copy whose constants equal
/// the values, or else none. For small types, the choices are all of their values.
macro_rules! specialise {
    ($body:block) => { $body };
    ($name:ident: bool = $value:expr; $($rest:tt)+) => {
        specialise!($name: bool = $value, [false, true]; $($rest)+)
    };
    ($name:ident: Kind = $value:expr; $($rest:tt)+) => {
        specialise!($name: Kind = $value, [Constant, Variable, Stack]; $($rest)+)
    };
    ($name:ident: Keeping = $value:expr; $($rest:tt)+) => {
        specialise!($name: Keeping = $value, [Pushed, Local, Global]; $($rest)+)
    };
    ($name:ident: Branching = $value:expr; $($rest:tt)+) => {
        specialise! {
            WHEN: bool = $value.when;
            RETURNS: bool = $value.returns;
            COVERS: bool = $value.covers;
            {
                const $name: Branching = Branching { when: WHEN, returns: RETURNS, covers: COVERS };
                specialise!($($rest)+)
            }
        }
    };
    ($name:ident: $type:ty = $value:expr, [$first:expr $(, $others:expr)*]; $($rest:tt)+) => {
        if $value.eq(&$first) {
            const $name: $type = $first;
            specialise!($($rest)+)
        } else {
            specialise!($name: $type = $value, [$($others),*]; $($rest)+)
        }
    };
    ($name:ident: $type:ty = $value:expr, []; $($rest:tt)+) => { None };
}

/// The ways into the first of `slots`, which are cached.
pub fn links_of(slots: &[Slot], conditions: &Conditions) -> Links {
    let form = |index: usize| Form::of(slots.get(index)?, conditions);
    let Some(first) = form(0) else { return Links::NONE };
    let sequence = form(1).and_then(|second| {
        let copying = form(2).and_then(|third| copying_loop(slots, [first, second, third]));
        copying.or_else(|| handing_pair(first, second)).or_else(|| plain_pair(first, second))
    });
    match sequence.or_else(|| single(first)) {
        None => Links::NONE,
        Some(link) if slots[0].pops() > 0 => Links::holds(link),
        Some(link) => Links::pops_nothing(link),
    }
}

fn single(form: Form) -> Option<Link> {
    match form {
        Form::Jump => link!(Form::Jump),
        Form::Call { arguments, is_linked, pops, covers } => specialise! {
            COUNT: u8 = arguments, [0, 1, 2, 3];
            LINKED: bool = is_linked;
            POPS: bool = pops;
            COVERS: bool = covers;
            { link!(Form::Call { arguments: COUNT, is_linked: LINKED, pops: POPS, covers: COVERS }) }
        },
        Form::Return(a) => specialise! {
            A: Kind = a;
            { link!(Form::Return(A)) }
        },
        Write(op, [a, b, c]) => specialise! {
            OP: Op = op, [StoreByte, StoreWord];
            A: Kind = a;
            B: Kind = b;
            C: Kind = c;
            { link!(Write(OP, [A, B, C])) }
        },
        Form::Attribute(op, [a, b]) => specialise! {
            OP: Op = op, [SetAttribute, ClearAttribute];
            A: Kind = a;
            B: Kind = b;
            { link!(Form::Attribute(OP, [A, B])) }
        },
        Compute(op @ (Move | GetParent | GetPropertyLength), [a, Constant], keeping) => {
            specialise! {
                OP: Op = op, [Move, GetParent, GetPropertyLength];
                A: Kind = a;
                KEEPING: Keeping = keeping;
                { link!(Compute(OP, [A, Constant], KEEPING)) }
            }
        }
        Compute(op, [a, b], keeping) => specialise! {
            OP: Op = op, [
                Or, And, Add, Subtract, Multiply, Divide, Remainder,
                LoadWord, LoadByte, GetProperty, GetPropertyAddress
            ];
            A: Kind = a;
            B: Kind = b;
            KEEPING: Keeping = keeping;
            { link!(Compute(OP, [A, B], KEEPING)) }
        },
        Test(op, [a, b], branching) => specialise! {
            OP: Op = op, [Equal, Less, Greater, IsChildOf, TestBits, TestAttribute];
            A: Kind = a;
            B: Kind = b;
            BRANCHING: Branching = branching;
            { link!(Test(OP, [A, B], BRANCHING)) }
        },
        Form::EqualAny { count, pops, branching } => specialise! {
            COUNT: u8 = count, [3, 4];
            POPS: bool = pops;
            BRANCHING: Branching = branching;
            { link!(Form::EqualAny { count: COUNT, pops: POPS, branching: BRANCHING }) }
        },
        Count(op, limit, keeping, branching) => specialise! {
            OP: Op = op, [IncrementCheck, DecrementCheck];
            LIMIT: Kind = limit;
            KEEPING: Keeping = keeping, [Local, Global];
            BRANCHING: Branching = branching;
            { link!(Count(OP, LIMIT, KEEPING, BRANCHING)) }
        },
        Walk(op, a, keeping, branching) => specialise! {
            OP: Op = op, [GetChild, GetSibling];
            A: Kind = a;
            KEEPING: Keeping = keeping, [Pushed, Local];
            BRANCHING: Branching = branching;
            { link!(Walk(OP, A, KEEPING, BRANCHING)) }
        },
        Form::Print(op) => specialise! {
            OP: Op = op, [Op::Print, Op::PrintPacked, Op::PrintObject, Op::PrintCharacter];
            { link!(Form::Print(OP)) }
        },
        Form::Copy(..) => None,
    }
}

/// The first instruction pushes what the second pops.
fn handing_pair(first: Form, second: Form) -> Option<Link> {
    specialise! {
        FIRST: Form = first, [
            Compute(LoadByte, [Variable, Variable], Pushed),
            Compute(LoadByte, [Variable, Constant], Pushed),
            Compute(LoadWord, [Variable, Variable], Pushed),
            Compute(LoadWord, [Variable, Constant], Pushed),
            Compute(LoadWord, [Constant, Variable], Pushed),
            Compute(Add, [Variable, Constant], Pushed),
            Compute(Multiply, [Variable, Constant], Pushed),
            Compute(And, [Variable, Constant], Pushed),
            Compute(GetProperty, [Variable, Constant], Pushed),
            Compute(GetPropertyAddress, [Variable, Constant], Pushed)
        ];
        SECOND: Form = second, [
            Write(StoreByte, [Variable, Variable, Stack]),
            Write(StoreWord, [Variable, Variable, Stack]),
            Write(StoreWord, [Variable, Constant, Stack]),
            Compute(Add, [Stack, Constant], Local),
            Test(Equal, [Stack, Constant], IF),
            Test(Equal, [Stack, Constant], UNLESS),
            Test(Equal, [Stack, Constant], RETURN_IF),
            Test(Equal, [Stack, Constant], RETURN_UNLESS),
            Test(Equal, [Variable, Stack], IF),
            Test(Equal, [Variable, Stack], UNLESS)
        ];
        { link!(FIRST, SECOND) }
    }
}

/// The first instruction pushes nothing, and the second pops nothing.
fn plain_pair(first: Form, second: Form) -> Option<Link> {
    specialise! {
        FIRST: Form = first, [
            Compute(Move, [Constant, Constant], Local),
            Compute(Move, [Variable, Constant], Local),
            Compute(Move, [Constant, Constant], Global),
            Compute(Move, [Variable, Constant], Global),
            Compute(Add, [Variable, Constant], Local),
            Compute(LoadWord, [Variable, Constant], Local),
            Write(StoreWord, [Variable, Variable, Constant]),
            Test(Equal, [Variable, Constant], IF),
            Test(Equal, [Variable, Constant], UNLESS),
            Test(TestAttribute, [Variable, Constant], IF),
            Test(TestAttribute, [Variable, Constant], UNLESS),
            Test(TestAttribute, [Variable, Constant], RETURN_IF),
            Test(TestAttribute, [Variable, Constant], RETURN_UNLESS),
            Test(Equal, [Variable, Constant], RETURN_IF),
            Test(Equal, [Variable, Constant], RETURN_UNLESS),
            Test(Equal, [Stack, Constant], IF),
            Test(Equal, [Stack, Constant], UNLESS),
            Count(IncrementCheck, Constant, Local, IF)
        ];
        SECOND: Form = second, [
            Form::Jump,
            Compute(Move, [Constant, Constant], Local),
            Compute(Move, [Variable, Constant], Local),
            Compute(Move, [Constant, Constant], Global),
            Compute(Move, [Variable, Constant], Global),
            Test(Equal, [Variable, Constant], IF),
            Test(Equal, [Variable, Constant], UNLESS),
            Test(TestAttribute, [Variable, Constant], IF),
            Test(TestAttribute, [Variable, Constant], UNLESS),
            Compute(LoadWord, [Variable, Constant], Local),
            Form::Return(Constant),
            Form::Return(Variable),
            Count(IncrementCheck, Variable, Local, UNLESS)
        ];
        { link!(FIRST, SECOND) }
    }
}

/// A loop that copies a table by a counted index, as stories must before version 5.
fn copying_loop(slots: &[Slot], forms: [Form; 3]) -> Option<Link> {
    let [
        Compute(load @ (LoadByte | LoadWord), [Constant | Variable, Variable], Pushed),
        Write(store, [Constant | Variable, Variable, Stack]),
        Count(count, Constant | Variable, Local, UNLESS),
    ] = forms
    else {
        return None;
    };
    let [loading, storing, counting] = slots.first_chunk()?;
    let index = counting.sources[0].constant as u8;
    let is_indexed = |slot: &Slot| slot.sources[1].variable == index;
    let invariants = [loading.sources[0], storing.sources[0], counting.sources[1]];
    let is_copy = counting.target_id() == loading.id
        && (load == LoadWord) == (store == StoreWord)
        && is_indexed(loading)
        && is_indexed(storing)
        && invariants.iter().all(|source| source.variable != index);
    specialise! {
        LOAD: Op = load, [LoadByte, LoadWord];
        COUNT: Op = count, [IncrementCheck, DecrementCheck];
        { link!(Form::Copy(LOAD, COUNT)).filter(|_| is_copy) }
    }
}
