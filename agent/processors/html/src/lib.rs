//! Reading and changing HTML by CSS selectors.

mod get_element;
mod modify_element;
mod page;
mod put_element;
#[cfg(test)]
mod tests;

pub use get_element::GetHtmlElement;
pub use modify_element::ModifyHtmlElement;
pub use put_element::PutHtmlElement;

pub static COMPONENTS: &[&weir_api::Descriptor] =
    &[GetHtmlElement::DESCRIPTOR, ModifyHtmlElement::DESCRIPTOR, PutHtmlElement::DESCRIPTOR];
