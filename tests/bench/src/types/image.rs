//! Images. One is whole in memory, so the large one is a camera's frame.

use serde_json::json;

use super::Case;

/// A BMP image of noise. The side is a multiple of four, so that rows need no padding.
fn bitmap(rng: &mut fastrand::Rng, side: u32) -> Vec<u8> {
    let size = 3 * side * side;
    let header = [54 + size, 0, 54, 40, side, side, 24 << 16 | 1, 0, size, 0, 0, 0, 0].map(u32::to_le_bytes);
    b"BM".iter().chain(header.as_flattened()).copied().chain((0..size).map(|_| rng.u8(..))).collect()
}

pub const CASES: &[Case] = &[("ResizeImage (the large one has 12 MB)", |run| {
    let side = (run.item_size() as u32 / 3).isqrt().min(2000) / 4 * 4;
    let resize = json!({
        "type": "ResizeImage", "image_width": side / 4, "image_height": side / 4, "scaling_algorithm": "Area Averaging",
    });
    run.pass(&run.items(|rng| bitmap(rng, side)), resize, "success")
})];
