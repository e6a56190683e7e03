//! The encoding that takes any column: the distances between its steps, then its values.

use tracedb_model::Result;
use tracedb_model::speed::with_wide_vectors;

use super::column::Column;
use super::lane::{BLOCK_CHANGES, Block, Changes, Lane, near_distance, small_integer};
use super::spelling;
use super::wire::{Put, Reader, malformed, put_first, unzigzag, zigzag};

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
    let mut near = [0; BLOCK_CHANGES];
    let mut far = [0; BLOCK_CHANGES];
    with_wide_vectors(
        #[inline(always)]
        || {
            while let Some(block) = changes.next_block() {
                match block {
                    Block::Small(words) => {
                        for (distance, &word) in near.iter_mut().zip(words) {
                            *distance = near_distance(word);
                        }
                        put_first(&near, words.len(), out);
                    }
                    Block::Any(changes) => {
                        let count = changes.len();
                        for (distance, change) in far.iter_mut().zip(changes) {
                            *distance = change.distance;
                        }
                        out.many_numbers(&far[..count]);
                    }
                }
            }
        },
    );
}

#[inline(never)]
fn put_differences(mut changes: Changes, out: &mut Vec<u8>) {
    // The last value before a block, and then the block's.
    let mut values = [0_u64; BLOCK_CHANGES + 1];
    let mut coded = [0; BLOCK_CHANGES];
    with_wide_vectors(
        #[inline(always)]
        || {
            while let Some(block) = changes.next_block() {
                let count = match block {
                    Block::Small(words) => {
                        for (value, &word) in values[1..].iter_mut().zip(words) {
                            *value = small_integer(word) as u64;
                        }
                        words.len()
                    }
                    Block::Any(changes) => {
                        let count = changes.len();
                        for (value, change) in values[1..].iter_mut().zip(changes) {
                            *value = change.bits;
                        }
                        count
                    }
                };
                for (coded, (&value, &before)) in
                    coded.iter_mut().zip(values[1..].iter().zip(&values))
                {
                    *coded = zigzag(value.wrapping_sub(before));
                }
                out.many_numbers(&coded[..count]);
                values[0] = values[count];
            }
        },
    );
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
