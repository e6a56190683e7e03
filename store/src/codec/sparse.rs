//! The encoding that takes any column: the distances between its steps, then its values.

use tracedb_model::Result;

use super::column::Column;
use super::lane::{BLOCK_CHANGES, Block, Changes, Lane, near_distance, small_integer};
use super::spelling;
use super::wire::{Put, Reader, malformed, small_zigzag, unzigzag, zigzag};

const ANY_VALUES: u8 = 0;
const INTEGER_DIFFERENCES: u8 = 1;

pub fn encode(lane: &Lane, texts: &[String], out: &mut Vec<u8>) {
    put_distances(lane.changes(), out);
    if lane.is_integers() {
        out.push(INTEGER_DIFFERENCES);
        put_differences(lane.changes(), out);
    } else {
        out.push(ANY_VALUES);
        spelling::spell::<false>(lane.changes(), texts, out);
    }
}

#[inline(never)]
fn put_distances(mut changes: Changes, out: &mut Vec<u8>) {
    while let Some(block) = changes.next_block() {
        match block {
            Block::Small(words) => out.extend(words.iter().map(|&word| near_distance(word))),
            Block::Any(changes) => changes.for_each(|change| out.uneven_number(change.distance)),
        }
    }
}

#[inline(never)]
fn put_differences(mut changes: Changes, out: &mut Vec<u8>) {
    let mut previous = 0_u64;
    let mut coded = [0; BLOCK_CHANGES];
    while let Some(block) = changes.next_block() {
        match block {
            Block::Small(words) => {
                out.number(zigzag((small_integer(words[0]) as u64).wrapping_sub(previous)));
                let coded = &mut coded[..words.len() - 1];
                for (coded, (&word, &before)) in coded.iter_mut().zip(words[1..].iter().zip(words))
                {
                    *coded = small_zigzag(small_integer(word) - small_integer(before));
                }
                if coded.iter().fold(0, |bits, number| bits | number) < 0x80 {
                    out.extend(coded.iter().map(|&number| number as u8));
                } else {
                    coded.iter().for_each(|&number| out.uneven_number(number.into()));
                }
                previous = small_integer(words[words.len() - 1]) as u64;
            }
            Block::Any(changes) => {
                for change in changes {
                    out.uneven_number(zigzag(change.bits.wrapping_sub(previous)));
                    previous = change.bits;
                }
            }
        }
    }
}

pub fn decode(bytes: &[u8], first_step: u64, count: usize) -> Result<Column> {
    if count > bytes.len() {
        return Err(malformed());
    }
    let mut reader = Reader(bytes);
    let mut column = Column::of_integers(vec![0; count], vec![0; count]);
    let mut previous = first_step;
    for (index, step) in column.steps.iter_mut().enumerate() {
        let distance = reader.number()?;
        if distance == 0 && index > 0 {
            return Err(malformed());
        }
        previous = previous.checked_add(distance).ok_or_else(malformed)?;
        *step = previous;
    }
    match reader.byte()? {
        INTEGER_DIFFERENCES => {
            let mut previous = 0_u64;
            for bits in &mut column.bits {
                previous = previous.wrapping_add(unzigzag(reader.number()?));
                *bits = previous;
            }
        }
        ANY_VALUES => {
            for (tag, bits) in column.tags.iter_mut().zip(&mut column.bits) {
                let (read_tag, read_bits) = reader.packed(&mut column.texts)?;
                *tag = read_tag;
                *bits = read_bits;
            }
        }
        _ => return Err(malformed()),
    }
    Ok(column)
}
