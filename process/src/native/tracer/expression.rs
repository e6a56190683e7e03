//! The expressions that can be watched: `players[console].mo->x`, `*cursor`, `enemy.c::count`.

use std::fmt;

use tracedb_model::{Error, Result, parse_number};

const NESTING_MAX: usize = 16;

/// A variable, and the way from it to a part or a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Expression {
    pub root: String,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// `.name` or `->name`. Either goes through pointers.
    Field(String),
    Index(i64),
    /// An index that is a constant's name, or is read at each tick.
    IndexBy(Expression),
    /// `*`.
    Target,
}

impl Expression {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let mut parser = Parser { rest: text };
        match parser.expression(NESTING_MAX) {
            Some(expression) if parser.rest.trim().is_empty() => Ok(expression),
            _ => Err(Error::invalid(format!(
                "`{text}` is no expression: write a variable with its fields and indexes, such as \
                 players[0].mo->x"
            ))),
        }
    }

    /// The steps of a path that starts within a structure, such as `pos.x` or `ammo[2]`.
    pub(super) fn parse_path(text: &str) -> Result<Vec<Step>> {
        let mut parser = Parser { rest: text };
        let mut steps: Vec<_> = parser.word().map(field).into_iter().collect();
        match parser.steps(&mut steps, NESTING_MAX) {
            Some(()) if parser.rest.trim().is_empty() && !steps.is_empty() => Ok(steps),
            _ => Err(Error::invalid(format!("`{text}` is no path of fields, such as pos.x"))),
        }
    }

    #[must_use]
    pub(super) fn then(mut self, step: Step) -> Self {
        push(&mut self.steps, step);
        self
    }
}

/// `(*p).x` is `p.x`.
fn push(steps: &mut Vec<Step>, step: Step) {
    while matches!(step, Step::Field(_)) && steps.pop_if(|last| *last == Step::Target).is_some() {}
    steps.push(step);
}

/// Debug information calls the first field of a Rust tuple `__0`, and its source `0`.
pub(super) fn field_name(name: &str) -> &str {
    name.strip_prefix("__").filter(|rest| rest.parse::<u32>().is_ok()).unwrap_or(name)
}

fn field(name: &str) -> Step {
    Step::Field(field_name(name).to_owned())
}

/// The name of its signal.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.root.clone();
        for step in &self.steps {
            if text.starts_with('*') && *step != Step::Target {
                text = format!("({text})");
            }
            text = match step {
                Step::Field(name) => format!("{text}.{name}"),
                Step::Index(index) => format!("{text}[{index}]"),
                Step::IndexBy(index) => format!("{text}[{index}]"),
                Step::Target => format!("*{text}"),
            };
        }
        f.write_str(&text)
    }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn take(&mut self, mark: &str) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(mark) else { return false };
        self.rest = rest;
        true
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.rest.trim_start();
        let end = text.find(|c: char| !c.is_alphanumeric() && !"_$".contains(c));
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        self.rest = rest;
        (!word.is_empty()).then_some(word)
    }

    /// With its file and its scopes.
    fn name(&mut self) -> Option<String> {
        let mut name = String::new();
        let is_of_path = |c: char| c.is_alphanumeric() || "_-+./'".contains(c);
        if let Some((first, rest)) = self.rest.trim_start().split_once("::")
            && first.chars().all(is_of_path)
        {
            name = format!("{}::", first.trim_matches('\''));
            self.rest = rest;
        }
        name.push_str(self.word()?);
        while self.take("::") {
            name.push_str("::");
            name.push_str(self.word()?);
        }
        Some(name)
    }

    fn expression(&mut self, nesting_left: usize) -> Option<Expression> {
        let nesting_left = nesting_left.checked_sub(1)?;
        if self.take("*") {
            return Some(self.expression(nesting_left)?.then(Step::Target));
        }
        let mut expression = if self.take("(") {
            let inner = self.expression(nesting_left)?;
            self.take(")").then_some(inner)?
        } else {
            Expression { root: self.name()?, steps: Vec::new() }
        };
        self.steps(&mut expression.steps, nesting_left)?;
        Some(expression)
    }

    fn steps(&mut self, steps: &mut Vec<Step>, nesting_left: usize) -> Option<()> {
        loop {
            if self.take(".") || self.take("->") {
                push(steps, field(self.word()?));
            } else if self.take("[") {
                steps.push(self.index(nesting_left)?);
                while self.take(",") {
                    steps.push(self.index(nesting_left)?);
                }
                self.take("]").then_some(())?;
            } else {
                return Some(());
            }
        }
    }

    fn index(&mut self, nesting_left: usize) -> Option<Step> {
        let sign = if self.take("-") { -1 } else { 1 };
        if sign < 0 || self.rest.trim_start().starts_with(|c: char| c.is_ascii_digit()) {
            let magnitude = i64::try_from(parse_number(self.word()?)?).ok()?;
            return Some(Step::Index(sign * magnitude));
        }
        self.expression(nesting_left).map(Step::IndexBy)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_expression_names_one_signal() {
        for (written, name) in [
            ("players[0x1] . mo->x", "players[1].mo.x"),
            ("(*(*a).b).c", "a.b.c"),
            ("*cursor.at", "*cursor.at"),
            ("(*rows)[2, -1]", "(*rows)[2][-1]"),
            ("'my-enemy.c'::think::count", "my-enemy.c::think::count"),
            ("game.things[Kind::Bat].pair.__0", "game.things[Kind::Bat].pair.0"),
            ("cells[ hero->y ]", "cells[hero.y]"),
        ] {
            assert_eq!(Expression::parse(written).unwrap().to_string(), name);
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "a +", "a[", "a[]", "a.", "(a", "a b", "f()", &"(".repeat(100_000)] {
            assert!(Expression::parse(text).is_err(), "{text}");
        }
    }
}
