//! A mutation that libFuzzer lacks: a whole number in a text becomes one at the end of its type.

use std::ops::Range;

use fastrand::Rng;

const EDGES: [&str; 16] = [
    "0",
    "-1",
    "256",
    "65535",
    "65536",
    "2147483648",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "170141183460469231731687303715884105727",
    "-170141183460469231731687303715884105728",
    "FFFF",
    "FFFFFFFF",
    "FFFFFFFFFFFFFFFF",
    "1e308",
];

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, size_max: usize, seed: u32| {
    let mut random = Rng::with_seed(seed.into());
    if random.u8(..4) == 0
        && let Some(changed) = with_edge(&buffer[..size], &mut random)
        && changed.len() <= size_max
    {
        buffer[..changed.len()].copy_from_slice(&changed);
        changed.len()
    } else {
        libfuzzer_sys::fuzzer_mutate(buffer, size, size_max)
    }
});

/// None if the bytes are no text, or hold no number.
fn with_edge(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let mut text = str::from_utf8(bytes).ok()?.to_owned();
    let number = number_from(&text, text.floor_char_boundary(random.usize(..=text.len())))?;
    text.replace_range(number, random.choice(EDGES)?);
    Some(text.into_bytes())
}

/// The digits around the first one at `place` or after it.
fn number_from(text: &str, place: usize) -> Option<Range<usize>> {
    let is_digit = |character: char| character.is_ascii_digit();
    let digit = place + text[place..].find(is_digit)?;
    let before = text[..digit].trim_end_matches(is_digit);
    let after = text[digit..].trim_start_matches(|character: char| character.is_ascii_hexdigit());
    Some(before.len()..text.len() - after.len())
}
