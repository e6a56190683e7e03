//! Reads the configuration files of the decompiler Reform.
//!
//! A line is a keyword, a number and a name, as in `Global 1 score:int`. `!` starts a comment.

use tracedb_model::{Error, Result, parse_number};

use super::Names;
use crate::cpu::Cpu;
use crate::story::{GLOBALS_MAX, word_at};

const KEYWORDS: [&str; 5] = ["global", "globalarray", "object", "property", "routine"];

/// The keyword of a line that names something, and its other words.
fn entry(line: &str) -> Option<(&'static str, impl Iterator<Item = &str>)> {
    let mut words = line.split('!').next()?.split_whitespace();
    let first = words.next()?;
    Some((KEYWORDS.into_iter().find(|keyword| keyword.eq_ignore_ascii_case(first))?, words))
}

pub(super) fn is_reform(text: &str) -> bool {
    text.lines()
        .filter_map(entry)
        .any(|(_, mut words)| words.next().and_then(parse_number).is_some())
}

pub(super) fn read<'a>(cpu: &'a Cpu, text: &str) -> Result<Names<'a>> {
    let mut names = Names::new(cpu);
    for (index, line) in text.lines().enumerate() {
        let Some((keyword, mut words)) = entry(line) else { continue };
        let wrong = |cause: String| Error::invalid(format!("line {}: {cause}", index + 1));
        let (Some(number), Some(typed_name)) = (words.next().and_then(parse_number), words.next())
        else {
            return Err(wrong(format!("`{keyword}` needs a number and a name")));
        };
        let (name, ty) = typed_name.split_once(':').unwrap_or((typed_name, ""));
        match keyword {
            "routine" => names.routine(name, number),
            "property" => names.property(name, number.try_into().unwrap_or(0)),
            "object" if (1..=cpu.object_count().into()).contains(&number) => {
                names.object(name, number as u16);
            }
            "global" if number < GLOBALS_MAX as u64 => names.global(name, number as usize),
            "globalarray" if number < GLOBALS_MAX as u64 => {
                let pointer = word_at(&cpu.story.bytes, cpu.story.global_address(number as usize));
                let address = usize::from(pointer.unwrap_or(0));
                match array_shape(ty, cpu.story.bytes.get(address..).unwrap_or_default()) {
                    Some((element_bytes, shape)) => {
                        names.array(name, address, element_bytes, &shape)
                    }
                    None => names.global(name, number as usize),
                }
            }
            _ => {
                let edition = cpu.story.edition();
                return Err(wrong(format!(
                    "the symbols are not for this story ({edition}): it has no {keyword} {number}"
                )));
            }
        }
    }
    Ok(names)
}

/// The parts of `list` between commas that are outside brackets.
fn fields(list: &str) -> Vec<&str> {
    let mut depth = 0_i64;
    let is_separator = |character: char| {
        depth += i64::from(character == '(') - i64::from(character == ')');
        character == ',' && depth == 0
    };
    list.split(is_separator).collect()
}

/// The size of an element and the counts of an array, from a type such as `table(object)` or
/// `array(30*(bool,int,^routine))`. `~` marks a byte, and `n` is the count in the first byte.
fn array_shape(ty: &str, contents: &[u8]) -> Option<(usize, Vec<usize>)> {
    let (kind, list) = ty.strip_suffix(')')?.split_once('(')?;
    if kind == "table" {
        return Some((2, vec![usize::from(word_at(contents, 0)?) + 1]));
    }
    let parts = fields(list);
    let mut bytes = 0_usize;
    let mut has_words = false;
    for part in &parts {
        let (count, element) = match part.split_once('*') {
            Some(("n", element)) => ((*contents.first()?).into(), element),
            Some((count, element)) if !count.contains('(') => (count.parse::<u16>().ok()?, element),
            _ => (1, *part),
        };
        let record = element.strip_prefix('(').and_then(|record| record.strip_suffix(')'));
        let members = record.map_or_else(|| vec![element], fields);
        let words = members.iter().filter(|member| !member.starts_with('~')).count();
        if record.is_some() && parts.len() == 1 && words == members.len() {
            return Some((2, vec![count.into(), words]));
        }
        bytes = bytes.checked_add(usize::from(count) * (members.len() + words))?;
        has_words |= words > 0;
    }
    let element_bytes = if has_words { 2 } else { 1 };
    Some((element_bytes, vec![bytes / element_bytes]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_array_has_its_size() {
        let shape = |ty| array_shape(ty, &[0, 7]);
        assert_eq!(shape("array(30*(bool,int,^routine))"), Some((2, vec![30, 3])));
        assert_eq!(shape("array(9*^table(^table(string)))"), Some((2, vec![9])));
        assert_eq!(shape("array(int,4*(property,object))"), Some((2, vec![9])));
        assert_eq!(shape("array(~int,~int,119*dictword)"), Some((2, vec![120])));
        assert_eq!(shape("table(object,int)"), Some((2, vec![8])));
        assert_eq!(array_shape("array(~int,n*~char)", &[120]), Some((1, vec![121])));
        assert_eq!(shape("int"), None);
    }
}
