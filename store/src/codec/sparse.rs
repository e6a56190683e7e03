//! The encoding that takes any column: the distances between its steps, then its values.

use tracedb_model::Result;

use super::column::Column;
use super::wire::{Put, Reader, malformed, unzigzag, zigzag};

const ANY_VALUES: u8 = 0;
const INTEGER_DIFFERENCES: u8 = 1;

pub fn encode(column: &Column, first_step: u64, out: &mut Vec<u8>) {
    let mut previous = first_step;
    for &step in &column.steps {
        out.number(step - std::mem::replace(&mut previous, step));
    }
    if column.is_integers() {
        out.push(INTEGER_DIFFERENCES);
        let mut previous = 0;
        for &bits in &column.bits {
            out.number(zigzag(bits.wrapping_sub(std::mem::replace(&mut previous, bits))));
        }
    } else {
        out.push(ANY_VALUES);
        for (&tag, &bits) in column.tags.iter().zip(&column.bits) {
            out.packed(tag, bits, &column.texts);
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
