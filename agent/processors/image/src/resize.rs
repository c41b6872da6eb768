//! ResizeImage.

use std::io::Cursor;
use std::num::NonZeroU32;

use image::{ColorType, DynamicImage, ImageDecoder, ImageFormat, ImageReader, Limits};
use weir_api::prelude::*;

use crate::scale::Pixels;

const LONGEST_SIDE: u32 = 65_535;

/// Gives a JPEG, PNG, GIF or BMP image another size, in the same format.
///
/// The result has 8 bits to a channel and no metadata; of an animation it has the first frame. Unlike in NiFi, a
/// photograph is first turned upright as its Exif data says, a JPEG that is cut off fails, and WBMP is not known.
///
/// Both images are whole in memory, at 3 or 4 bytes a pixel, and decoding may need as much again. The file may have
/// 64 MiB, and a side 65,535 pixels.
#[derive(Processor)]
#[route(success, "The image was resized.")]
#[route(failure, "The content is no image of these formats, or is too large.")]
pub struct ResizeImage {
    /// The new width, in pixels.
    #[property(alias = "Image Width (in pixels)")]
    image_width: Expr<NonZeroU32>,
    /// The new height, in pixels.
    #[property(alias = "Image Height (in pixels)")]
    image_height: Expr<NonZeroU32>,
    /// How the new pixels are found.
    #[property(default = "Default")]
    scaling_algorithm: Algorithm,
    /// Whether the image keeps its shape, at the largest size that fits the width and the height.
    #[property(alias = "keep-ratio", default = "false")]
    maintain_aspect_ratio: Expr<bool>,
    /// An image with more pixels, before or after, fails before it is decoded. NiFi has no such limit.
    #[property(default = "50000000")]
    maximum_pixels: u32,
    contents: Contents,
}

#[derive(Choice, Clone, Copy)]
enum Algorithm {
    /// The nearest old pixel.
    #[choice(name = "Default", alias = "Scale Fast", alias = "Replicate Scale Filter")]
    Nearest,
    /// The mean of the old pixels that a new one covers.
    #[choice(name = "Area Averaging", alias = "Scale Smooth")]
    Average,
}

impl Build for ResizeImage {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Self { contents: setup.contents(), ..self }))
    }
}

impl ResizeImage {
    fn check(&self, (width, height): (u32, u32)) -> Result<()> {
        let (pixels, most) = (u64::from(width) * u64::from(height), self.maximum_pixels);
        if pixels == 0 || pixels > most.into() || width.max(height) > LONGEST_SIDE {
            let limits = format!("1 to {most} pixels, and {LONGEST_SIDE} on a side");
            return Err(Error::invalid(format!("an image of {width} by {height} is outside the limits: {limits}")));
        }
        Ok(())
    }

    fn decode(&self, bytes: &[u8]) -> Result<(DynamicImage, ImageFormat)> {
        let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
        let format = format.ok_or_else(|| Error::invalid("the content is not a JPEG, PNG, GIF or BMP image"))?;
        if format == ImageFormat::Jpeg && !jpeg_ends(bytes) {
            return Err(Error::invalid("the JPEG image is damaged or cut off"));
        }
        let (mut reader, mut limits) = (ImageReader::with_format(Cursor::new(bytes), format), Limits::default());
        limits.max_alloc = Some(u64::from(self.maximum_pixels) * 8 + (1 << 20));
        reader.limits(limits);
        let mut decoder = reader.into_decoder().or_invalid("cannot read the image")?;
        self.check(decoder.dimensions())?;
        let orientation = decoder.orientation().or_invalid("cannot read the image")?;
        let mut image = DynamicImage::from_decoder(decoder).or_invalid("cannot read the image")?;
        image.apply_orientation(orientation);
        Ok((image, format))
    }
}

/// Whether the end marker follows the start of the scan. The decoder would fill a missing rest with grey.
fn jpeg_ends(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match bytes {
            [] => return false,
            [0xff, 0xda, scan @ ..] => return scan.windows(2).rev().any(|pair| pair == [0xff, 0xd9]),
            [0xff, 0xc0..=0xcf | 0xdb..=0xfe, high, low, ..] => {
                bytes.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            [_, rest @ ..] => rest,
        };
    }
}

fn fitted(old: (u32, u32), bounds: (u32, u32)) -> (u32, u32) {
    let scaled = |side: u32, to: u32, from: u32| u64::from(side) * u64::from(to) / u64::from(from);
    let within = |side: u64, bound: u32| side.clamp(1, bound.into()) as u32;
    (within(scaled(old.0, bounds.1, old.1), bounds.0), within(scaled(old.1, bounds.0, old.0), bounds.1))
}

impl Transform for ResizeImage {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let mut size = (self.image_width.get(item)?.get(), self.image_height.get(item)?.get());
        let (image, format) = self.decode(&item.read()?)?;
        let old_size = (image.width(), image.height());
        if *self.maintain_aspect_ratio.get(item)? {
            size = fitted(old_size, size);
        }
        self.check(size)?;
        let (bytes, color) = match image.color().has_alpha() {
            true => (image.into_rgba8().into_raw(), ColorType::Rgba8),
            false => (image.into_rgb8().into_raw(), ColorType::Rgb8),
        };
        let old = Pixels { bytes: &bytes, channels: color.channel_count().into(), size: old_size };
        let scaled = match self.scaling_algorithm {
            Algorithm::Nearest => old.nearest(size),
            Algorithm::Average => old.averaged(size),
        };
        drop(bytes);
        let mut out = Cursor::new(Vec::new());
        image::write_buffer_with_format(&mut out, &scaled, size.0, size.1, color, format)
            .or_invalid("cannot write the image")?;
        item.set_content(self.contents.copy(out.get_ref().as_slice())?);
        Ok(Self::SUCCESS)
    }

    fn is_slow(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgb, RgbImage};
    use weir_rig::{command, damaged, filtered};
    use weir_testkit::Rig;

    use super::*;

    const FORMATS: [ImageFormat; 4] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::Bmp];

    /// Red on the left, blue on the right.
    fn sample(format: ImageFormat) -> Vec<u8> {
        let image = RgbImage::from_fn(32, 16, |x, _| if x < 16 { Rgb([255, 0, 0]) } else { Rgb([0, 0, 255]) });
        let mut out = Cursor::new(Vec::new());
        image.write_to(&mut out, format).unwrap();
        out.into_inner()
    }

    fn rig() -> Rig {
        Rig::new(ResizeImage::DESCRIPTOR)
            .set("Image Width (in pixels)", "${width:replaceNull(8)}")
            .set("Image Height", 8)
    }

    #[test]
    fn resizes_each_format() {
        let rig = rig().set("keep-ratio", true).set("Scaling Algorithm", "Scale Smooth");
        let out = FORMATS.map(sample).iter().fold(rig, Rig::input).run();
        for (index, described) in
            ["PNG image data, 8 x 4", "8x4", "GIF image data, version 89a, 8 x 4", "8 x 4 x 24"].iter().enumerate()
        {
            let content = &out.on("success")[index].content;
            assert!(String::from_utf8(filtered(command("file").arg("-"), content)).unwrap().contains(described));
            let image = image::load_from_memory_with_format(content, FORMATS[index]).unwrap().into_rgb8();
            assert!(image[(0, 0)][0] > 200 && image[(7, 3)][2] > 200 && image[(7, 3)][0] < 50);
        }
    }

    #[test]
    fn turns_a_photograph_upright() {
        let exif = b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut photograph = sample(ImageFormat::Jpeg);
        photograph.splice(2..2, *exif);
        let out = rig().set("keep-ratio", true).input(photograph).run();
        assert_eq!(image::load_from_memory(&out.one("success").content).unwrap().into_rgb8().dimensions(), (4, 8));
    }

    #[test]
    fn says_why_it_fails() {
        let (png, jpeg) = (sample(ImageFormat::Png), sample(ImageFormat::Jpeg));
        assert!(rig().input("text").outcome().unwrap_err().contains("not a JPEG"));
        assert!(rig().input(&jpeg[..jpeg.len() - 9]).outcome().unwrap_err().contains("cut off"));
        assert!(rig().set("Maximum Pixels", 500).input(&png).outcome().unwrap_err().contains("32 by 16"));
        assert!(rig().input_with(&png, &[("width", "70000")]).outcome().unwrap_err().contains("70000 by 8"));
    }

    #[test]
    fn damaged_images_are_read_or_fail() {
        let samples = FORMATS.map(sample);
        let out =
            samples.iter().flat_map(|it| damaged(it, 50)).fold(rig().set("Maximum Pixels", 9999), Rig::input).run();
        assert_eq!(out.on("success").len() + out.on("failure").len(), 200);
    }
}
