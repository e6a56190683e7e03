//! Random stories that use each common instruction with each kind of operand, change their own
//! code and their tables of properties, and seldom fault.

use fastrand::Rng;

use crate::fast_paths::Operand::{self, Constant, Variable};
use crate::fast_paths::variable_form;
use crate::support::{CODE, GLOBALS, Story};

/// These lie in dynamic memory, and the table ends just before that does.
pub const PROPERTIES: u16 = 0x2E0;
const CHANGING_ROUTINE: u16 = 0x300;
pub const TABLE: u16 = 0x3C0;
const OBJECTS: u16 = 4;

const STACK: u8 = 0;
const COUNTER: u8 = 6;
const CALLEE: u8 = 7;

const JE: u8 = 0xC1;
const DEC_CHK: u8 = 0xC4;
const INC_CHK: u8 = 0xC5;
const STORE: u8 = 0xCD;
const LOADW: u8 = 0xCF;
const LOADB: u8 = 0xD0;
const ADD: u8 = 0xD4;
const CALL: u8 = 0xE0;
const STOREW: u8 = 0xE1;
const STOREB: u8 = 0xE2;
const PUSH: u8 = 0xE8;
const RET: u8 = 0x8B;
const JUMP: u8 = 0x8C;

/// What an operand is good for.
#[derive(Clone, Copy)]
enum Role {
    Any,
    /// An index, an object, a property, an attribute or a divisor.
    Small,
    Table,
}
use Role::{Any, Small, Table};

struct Writer<'a> {
    random: &'a mut Rng,
    version: u8,
    /// The packed addresses that may be called.
    routines: Vec<u16>,
    code: Vec<u8>,
}

impl Writer<'_> {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn constant(&mut self, role: Role) -> u16 {
        match role {
            Any => self.pick(&[0, 0, 1, 2, 3, 0x100, 0x7FFF, 0x8000, 0xFFFF]),
            Small => self.random.u16(1..=OBJECTS),
            Table => TABLE + self.random.u16(..16),
        }
    }

    fn variable(&mut self, role: Role) -> u8 {
        match role {
            Any => self.pick(&[1, 2, 3, 16, 17]),
            Small => self.pick(&[4, 18]),
            Table => self.pick(&[5, 19]),
        }
    }

    fn named(&mut self, role: Role) -> Operand {
        match self.random.u16(..1500) {
            0 => Constant(self.constant(Any)),
            1 => Variable(STACK),
            2..600 => Constant(self.constant(role)),
            _ => Variable(self.variable(role)),
        }
    }

    /// Pushes those that come from the stack.
    fn operands(&mut self, roles: &[Role]) -> Vec<Operand> {
        let mut operands = Vec::new();
        for &role in roles.iter().rev() {
            if self.random.u8(..4) > 0 {
                operands.insert(0, self.named(role));
                continue;
            }
            if matches!(role, Any) {
                self.computation(STACK);
            } else {
                let value = self.named(role);
                self.put(PUSH, &[value]);
            }
            if self.random.u8(..8) == 0 {
                self.jump(2);
            }
            operands.insert(0, Variable(STACK));
        }
        operands
    }

    fn put(&mut self, opcode: u8, operands: &[Operand]) {
        match *operands {
            [Constant(constant)] if opcode < 0xC0 => {
                self.code.push(opcode);
                self.code.extend(constant.to_be_bytes());
            }
            [Variable(variable)] if opcode < 0xC0 => self.code.extend([opcode | 0x20, variable]),
            _ => self.code.extend(variable_form(opcode, operands)),
        }
    }

    fn instruction(&mut self, opcode: u8, roles: &[Role]) {
        let operands = self.operands(roles);
        self.put(opcode, &operands);
    }

    fn jump(&mut self, offset: u16) {
        self.put(JUMP, &[Constant(offset)]);
    }

    fn computation(&mut self, result: u8) {
        match self.random.u8(..14) {
            0..4 => {
                // `or`, `and`, `add`, `sub` and `mul`.
                let opcode = self.pick(&[0xC8, 0xC9, ADD, ADD, 0xD5, 0xD6]);
                self.instruction(opcode, &[Any, Any]);
            }
            // `div` and `mod`.
            4 => self.one_of(&[0xD7, 0xD8], &[Any, Small]),
            5..9 => self.one_of(&[LOADB, LOADW], &[Table, Small]),
            // `get_prop` and `get_prop_addr`, then `get_parent` and `get_prop_len`.
            9 | 10 => self.one_of(&[0xD1, 0xD2], &[Small, Small]),
            11 => self.one_of(&[0x83, 0x84], &[Small]),
            _ => self.call(CALL),
        }
        self.code.push(result);
    }

    fn one_of(&mut self, opcodes: &[u8], roles: &[Role]) {
        let opcode = self.pick(opcodes);
        self.instruction(opcode, roles);
    }

    fn call(&mut self, opcode: u8) {
        let count = self.random.usize(..=3);
        let mut operands = self.operands(&[Any; 3][..count]);
        let routine = Constant(self.pick(&self.routines.clone()));
        let callee = match self.random.u8(..4) {
            0 => {
                self.put(PUSH, &[routine]);
                Variable(STACK)
            }
            1 => {
                self.put(STORE, &[Constant(CALLEE.into()), routine]);
                Variable(CALLEE)
            }
            _ => routine,
        };
        operands.insert(0, callee);
        self.put(opcode, &operands);
    }

    /// An instruction that branches over a statement, or returns.
    fn condition(&mut self) {
        match self.random.u8(..12) {
            0..4 => self.instruction(JE, &[Any, Any]),
            4 => {
                let count = self.random.usize(1..=4);
                self.instruction(JE, &[Any; 4][..count]);
            }
            // `jl`, `jg` and `test`, then `jin` and `test_attr`.
            5 => self.one_of(&[0xC2, 0xC3, 0xC7], &[Any, Any]),
            6..9 => self.one_of(&[0xC6, 0xCA, 0xCA], &[Small, Small]),
            9 => {
                // `get_sibling` and `get_child`.
                self.one_of(&[0x81, 0x82], &[Small]);
                let result = if self.random.u8(..3) == 0 { STACK } else { self.variable(Any) };
                self.code.push(result);
            }
            _ => {
                let limit = self.operands(&[Any])[0];
                let variable = Constant(self.variable(Any).into());
                let opcode = self.pick(&[DEC_CHK, INC_CHK]);
                self.put(opcode, &[variable, limit]);
            }
        }
        let at = self.code.len();
        self.code.extend([0, 0]);
        self.statement();
        let returns = self.random.u8(..8) == 0;
        let offset = if returns { self.random.u16(..2) } else { (self.code.len() - at) as u16 };
        let branch = u16::from(self.random.bool()) << 15 | offset;
        self.code[at..at + 2].copy_from_slice(&branch.to_be_bytes());
    }

    /// A loop that copies a table, or one that nearly does.
    fn copying_loop(&mut self) {
        let is_up = self.random.bool();
        let first = if is_up { 0 } else { self.random.u16(..12) };
        self.put(STORE, &[Constant(COUNTER.into()), Constant(first)]);
        let start = self.code.len();
        let limit = if is_up { self.named(Small) } else { Constant(0) };
        let counter = Variable(COUNTER);
        let mut parts = [self.named(Table), counter, self.named(Table), counter, limit];
        let (mut load, store) = self.pick(&[(LOADB, STOREB), (LOADW, STOREW)]);
        match self.random.usize(..20) {
            0 => parts[0] = counter,
            index @ (1 | 3) => parts[index] = self.named(Small),
            2 => load = LOADB,
            4 => parts[4] = counter,
            _ => {}
        }
        self.put(load, &parts[..2]);
        self.code.push(STACK);
        self.put(store, &[parts[2], parts[3], Variable(STACK)]);
        self.put(if is_up { INC_CHK } else { DEC_CHK }, &[Constant(COUNTER.into()), parts[4]]);
        let back = (start as u16).wrapping_sub(self.code.len() as u16) & 0x3FFF;
        let offset = if self.random.u8(..10) == 0 { 2 } else { back };
        self.code.extend(offset.to_be_bytes());
    }

    fn printing(&mut self) {
        match self.random.u8(..8) {
            // `print "abc"`, and `new_line`.
            0 | 1 => self.code.extend([0xB2, 0x98, 0xE8]),
            2 => self.code.push(0xBB),
            3 | 4 => {
                // `print_char`, also of codes that print nothing or two bytes.
                let code = self.pick(&[0, 1, 65, 155]);
                self.put(PUSH, &[Constant(code)]);
                self.put(0xE5, &[Variable(STACK)]);
            }
            // `print_paddr` of a string that the programs change, and `print_obj`.
            5 | 6 => self.put(0x8D, &[Constant(self.packed(TABLE + 16))]),
            _ => self.instruction(0x8A, &[Small]),
        }
    }

    /// Changes a byte of the shared table of properties, or where an object finds its table.
    fn reshape_properties(&mut self) {
        let (address, value) = if self.random.bool() {
            (PROPERTIES + self.random.u16(..7), self.pick(&[0, 1, 2, 3, 0x23, 0x43, 0x84]))
        } else {
            let object = self.constant(Small);
            let (first_entry, entry_bytes) = self.object_layout();
            (first_entry + object * entry_bytes - 1, (PROPERTIES + self.random.u16(..4)) & 0xFF)
        };
        self.put(STOREB, &[Constant(address), Constant(0), Constant(value)]);
    }

    /// Where the objects' entries start, and the size of one.
    fn object_layout(&self) -> (u16, u16) {
        if self.version == 3 { (0x220 + 2 * 31, 9) } else { (0x220 + 2 * 63, 14) }
    }

    fn assignment(&mut self, role: Role) {
        let value = self.operands(&[role])[0];
        let variable = Constant(self.variable(role).into());
        self.put(STORE, &[variable, value]);
    }

    fn statement(&mut self) {
        match self.random.u8(..27) {
            0..4 => {
                let result = self.variable(Any);
                self.computation(result);
            }
            4..8 => {
                let role = self.pick(&[Any, Any, Small, Table]);
                self.assignment(role);
            }
            8..12 => self.one_of(&[STOREB, STOREW], &[Table, Small, Any]),
            // `set_attr` and `clear_attr`.
            12 => self.one_of(&[0xCB, 0xCC], &[Small, Small]),
            13 => self.copying_loop(),
            14 => self.jump(2),
            15 => {
                // To the constant that the changing routine returns.
                let value = self.operands(&[Any])[0];
                self.put(STOREW, &[Constant(CHANGING_ROUTINE + 2), Constant(0), value]);
            }
            // `call_vn`.
            16 if self.version == 5 => self.call(0xF9),
            17 => self.reshape_properties(),
            18 | 19 => self.printing(),
            _ => self.condition(),
        }
    }

    /// It may declare fewer locals than it uses, which drops arguments.
    fn routine(&mut self) {
        self.code.resize(self.code.len().next_multiple_of(4), 0);
        let address = self.code.len() as u16;
        let locals = self.random.u8(..=CALLEE);
        self.code.push(locals);
        if self.version == 3 {
            self.code.extend((0..2 * locals).map(|_| self.random.u8(..2)));
        }
        for (variable, role) in [(4, Small), (5, Table)] {
            let value = self.constant(role);
            self.put(STORE, &[Constant(variable), Constant(value)]);
        }
        (0..self.random.u8(1..40)).for_each(|_| self.statement());
        self.instruction(RET, &[Any]);
        self.routines.push(self.packed(address));
    }

    fn packed(&self, address: u16) -> u16 {
        address / if self.version == 3 { 2 } else { 4 }
    }

    fn place(&mut self, address: u16, bytes: &[u8]) {
        self.code[address.into()..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Each object has random links, and shares two properties with the others. The last takes the
    /// globals for its properties.
    fn objects(&mut self) {
        let is_early = self.version == 3;
        let mut entries = Vec::new();
        for object in 1..=OBJECTS {
            entries.extend(vec![self.random.u8(..); if is_early { 4 } else { 6 }]);
            for _ in 0..3 {
                let link = self.random.u16(..=OBJECTS).to_be_bytes();
                entries.extend(&link[is_early.into()..]);
            }
            entries.extend(if object == OBJECTS { GLOBALS } else { PROPERTIES }.to_be_bytes());
        }
        self.place(self.object_layout().0, &entries);
        let two_bytes = if is_early { 0x20 } else { 0x40 };
        self.place(PROPERTIES, &[0, two_bytes | 3, 1, 0, 2, 1, 0]);
    }
}

/// Its main routine calls the last of five for ever, and each calls those before it.
pub fn story(random: &mut Rng) -> Story {
    let version = if random.bool() { 3 } else { 5 };
    let code = Story::assembled(version, &[0; 32]).bytes;
    let mut writer = Writer { random, version, routines: vec![0], code };
    writer.objects();
    writer.place(CHANGING_ROUTINE, &[0, RET, 0, 0]);
    // These end the strings that start in the table, and in the objects' properties.
    writer.place(TABLE + 44, &[0x98, 0xE8]);
    writer.place(PROPERTIES + 16, &[0x98; 4]);
    writer.routines.push(writer.packed(CHANGING_ROUTINE));
    (0..5).for_each(|_| writer.routine());
    let last = *writer.routines.last().unwrap();
    let main = [
        variable_form(STORE, &[Constant(18), Constant(1)]),
        variable_form(STORE, &[Constant(19), Constant(TABLE)]),
        variable_form(CALL, &[Constant(last)]),
        vec![16, JUMP, 0xFF, 0xFA],
    ];
    writer.place(CODE, &main.concat());
    Story::new(writer.code)
}
