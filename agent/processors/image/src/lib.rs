//! Resizing of images.

mod resize;
mod scale;

pub use resize::ResizeImage;

pub static COMPONENTS: &[&weir_api::Descriptor] = &[ResizeImage::DESCRIPTOR];
