//! An enum to a property type.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput, Error, Result};

use crate::options::{Options, doc};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let Data::Enum(data) = &input.data else { return Err(Error::new(ident.span(), "expected an enum")) };
    let (mut names, mut choices) = (Vec::new(), Vec::new());
    for variant in &data.variants {
        let mut options = Options::merged(&variant.attrs, "choice", variant.ident.span())?;
        let name = options.value("name").unwrap_or_else(|| variant.ident.to_string());
        let (aliases, doc) = (options.values("alias"), doc(&variant.attrs));
        options.finish()?;
        choices.push(quote!(::weir_api::ChoiceInfo { name: #name, aliases: &[#(#aliases),*], doc: #doc }));
        names.push(name);
    }
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let indices = 0..variants.len();
    Ok(quote! {
        const _: () = {
            const CHOICES: &[::weir_api::ChoiceInfo] = &[#(#choices),*];

            impl ::weir_api::Property for #ident {
                const INFO: ::weir_api::ValueInfo = ::weir_api::ValueInfo::of(::weir_api::ValueKind::Choice(CHOICES));

                fn parse(text: &str) -> ::core::result::Result<Self, ::std::string::String> {
                    Ok(match ::weir_api::parse_choice(CHOICES, text)? {
                        #(#indices => Self::#variants,)*
                        _ => unreachable!("the index comes from the same list"),
                    })
                }
            }

            impl ::core::fmt::Display for #ident {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    f.write_str(match self { #(Self::#variants => #names),* })
                }
            }
        };
    })
}
