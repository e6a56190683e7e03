//! A frame as a PNG file.

use tracedb_model::{Error, Frame, Result};

/// The frame as a PNG file, pixel for pixel.
pub fn png_bytes(frame: &Frame) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, frame.width, frame.height);
    encoder.set_color(png::ColorType::Rgb);
    let written = encoder.write_header().and_then(|mut writer| {
        writer.write_image_data(&frame.rgb())?;
        writer.finish()
    });
    written.map_err(|cause| Error::invalid(format!("the frame makes no PNG: {cause}")))?;
    Ok(bytes)
}
