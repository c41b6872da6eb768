//! Derives that turn a struct into a component declaration. `docs/writing-a-processor.md` lists their attributes.

mod choice;
mod component;
mod options;
mod properties;

use proc_macro::TokenStream;
use syn::DeriveInput;

fn derive(input: TokenStream, expand: fn(&DeriveInput) -> syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    syn::parse(input).and_then(|input| expand(&input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a processor: its `DESCRIPTOR`, a constant for each route, and the parser of its properties.
#[proc_macro_derive(Processor, attributes(processor, property, route, writes, difference, refused, inert))]
pub fn processor(input: TokenStream) -> TokenStream {
    derive(input, component::processor)
}

/// Declares a controller service.
#[proc_macro_derive(Service, attributes(service, property, difference, refused, inert))]
pub fn service(input: TokenStream) -> TokenStream {
    derive(input, component::service)
}

/// Declares a group of properties that components embed with `#[property(flatten)]`.
#[proc_macro_derive(Properties, attributes(property, refused, inert))]
pub fn properties(input: TokenStream) -> TokenStream {
    derive(input, properties::expand)
}

/// Makes an enum the type of a property, with its variants as the allowed values.
#[proc_macro_derive(Choice, attributes(choice))]
pub fn choice(input: TokenStream) -> TokenStream {
    derive(input, choice::expand)
}
