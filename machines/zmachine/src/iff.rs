//! IFF, the container of Quetzal saves and Blorb files.

pub type ChunkId = [u8; 4];
pub type Chunk<'a> = (ChunkId, &'a [u8]);

/// The whole chunks of `file`, if it is a form of this `kind`.
pub fn chunks<'a>(file: &'a [u8], kind: &ChunkId) -> Option<Vec<Chunk<'a>>> {
    let mut rest = file.strip_prefix(b"FORM")?.get(4..)?.strip_prefix(kind)?;
    let mut chunks = Vec::new();
    while let Some((id, after_id)) = rest.split_first_chunk()
        && let Some((length, after_length)) = after_id.split_first_chunk()
        && let Some(body) = after_length.get(..u32::from_be_bytes(*length) as usize)
    {
        chunks.push((*id, body));
        rest = after_length.get(body.len().next_multiple_of(2)..).unwrap_or_default();
    }
    Some(chunks)
}

pub fn find<'a>(chunks: &[Chunk<'a>], wanted: &ChunkId) -> Option<&'a [u8]> {
    chunks.iter().find(|(id, _)| id == wanted).map(|(_, body)| *body)
}

pub fn form(kind: &ChunkId, chunks: &[Chunk]) -> Vec<u8> {
    let mut body = kind.to_vec();
    for (id, bytes) in chunks {
        body.extend(id);
        body.extend((bytes.len() as u32).to_be_bytes());
        body.extend(*bytes);
        body.resize(body.len().next_multiple_of(2), 0);
    }
    [b"FORM", &(body.len() as u32).to_be_bytes(), body.as_slice()].concat()
}
