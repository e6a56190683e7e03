//! An entry of the input log as the payload of a record.

use tracedb_model::{Input, Result};

use super::wire::{Put, Reader, malformed};

pub fn encode(input: &Input, out: &mut Vec<u8>) {
    match input {
        Input::Line(line) => out.extend([0].iter().chain(line)),
        Input::Preamble(line) => out.extend([1].iter().chain(line)),
        Input::End => out.push(2),
        Input::Poke { signal, value } => {
            out.push(3);
            out.string(signal.as_bytes());
            out.value(value);
        }
        Input::Reopen => out.push(4),
        Input::Stop => out.push(5),
    }
}

pub fn decode(bytes: &[u8]) -> Result<Input> {
    let mut reader = Reader(bytes);
    Ok(match reader.byte()? {
        0 => Input::Line(reader.0.to_vec()),
        1 => Input::Preamble(reader.0.to_vec()),
        2 => Input::End,
        3 => Input::Poke { signal: reader.text()?.to_owned(), value: reader.value()? },
        4 => Input::Reopen,
        5 => Input::Stop,
        _ => return Err(malformed()),
    })
}
