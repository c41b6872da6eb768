//! A struct to a descriptor.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Result};

use crate::options::{Options, required_doc};
use crate::properties;

pub fn processor(input: &DeriveInput) -> Result<TokenStream> {
    let ident = &input.ident;
    let mut options = Options::merged(&input.attrs, "processor", ident.span())?;
    let shape = options.variant("shape", &["Transform", "Splitter", "Source", "Listener", "Sink", "Worker"])?;
    let build = shape.as_ref().map(|shape| {
        let constructor = format_ident!("{}", shape.to_string().to_lowercase());
        quote! {
            impl ::weir_api::Build for #ident {
                fn build(self, _: &mut ::weir_api::Setup<'_>) -> ::weir_api::Result<::weir_api::Task> {
                    Ok(::weir_api::Task::#constructor(self))
                }
            }
        }
    });
    let is_source = shape.is_some_and(|shape| shape == "Source" || shape == "Listener");
    let input_rule = options.variant("input", &["Required", "Optional", "Forbidden"])?;
    let input_rule =
        input_rule.unwrap_or_else(|| format_ident!("{}", if is_source { "Forbidden" } else { "Required" }));
    let serial = options.flag("serial");
    let own_fields = quote! {
        input: ::weir_api::Input::#input_rule,
        serial: #serial,
        factory: ::weir_api::Factory::Processor(|setup| {
            let settings = <Self as ::weir_api::Properties>::read(setup)?;
            let built = ::weir_api::Build::build(settings, setup);
            setup.accept(built)
        }),
    };
    let declaration = declare(input, options, &own_fields)?;
    Ok(quote!(#declaration #build))
}

pub fn service(input: &DeriveInput) -> Result<TokenStream> {
    let mut options = Options::merged(&input.attrs, "service", input.ident.span())?;
    let short_names = options.values("short");
    let own_fields = quote! {
        input: ::weir_api::Input::Forbidden,
        serial: false,
        factory: ::weir_api::Factory::Service {
            short_names: &[#(#short_names),*],
            provides: ::core::any::TypeId::of::<<Self as ::weir_api::Provide>::Service>,
            build: |setup| {
                let settings = <Self as ::weir_api::Properties>::read(setup)?;
                let built = ::weir_api::Provide::provide(settings, setup);
                Some(::std::sync::Arc::new(setup.accept(built)?))
            },
        },
    };
    declare(input, options, &own_fields)
}

fn declare(input: &DeriveInput, mut options: Options, own_fields: &TokenStream) -> Result<TokenStream> {
    let ident = &input.ident;
    let name = options.value("name").unwrap_or_else(|| ident.to_string());
    let aliases = options.values("alias");
    options.finish()?;
    let doc = required_doc(&input.attrs, ident.span())?;
    let (constants, routes): (Vec<_>, Vec<_>) = list(input, "route", route)?.into_iter().unzip();
    let writes = list(input, "writes", |options, _| {
        let (attribute, meaning) = (options.text("the attribute")?, options.text("its meaning")?);
        Ok(quote!((#attribute, #meaning)))
    })?;
    let differences = list(input, "difference", |options, _| {
        let (java, cpp) = (options.required("java")?, options.required("cpp")?);
        Ok(quote!(::weir_api::Difference { java: #java, cpp: #cpp }))
    })?;
    let properties = properties::expand(input)?;
    Ok(quote! {
        #properties

        impl #ident {
            #(#constants)*

            pub const DESCRIPTOR: &'static ::weir_api::Descriptor = &::weir_api::Descriptor {
                name: #name,
                aliases: &[#(#aliases),*],
                doc: #doc,
                fields: <Self as ::weir_api::Properties>::FIELDS,
                routes: &[#(#routes),*],
                writes: &[#(#writes),*],
                differences: &[#(#differences),*],
                #own_fields
            };
        }
    })
}

/// Reads each attribute of this name.
fn list<T>(input: &DeriveInput, name: &str, read: impl Fn(&mut Options, u16) -> Result<T>) -> Result<Vec<T>> {
    let read_whole = |(mut options, index): (Options, u16)| {
        let value = read(&mut options, index)?;
        options.finish().map(|()| value)
    };
    Options::each(&input.attrs, name)?.into_iter().zip(0..).map(read_whole).collect()
}

/// A route's constant and its declaration.
fn route(options: &mut Options, index: u16) -> Result<(TokenStream, TokenStream)> {
    let word = options.word("the route's name")?.to_string();
    let doc = options.text("the route's description")?;
    let name = options.value("name").unwrap_or_else(|| word.clone());
    let (aliases, only) = (options.values("alias"), options.only()?);
    let role = options.variant("role", &["Main", "Done", "Failure", "Retry"])?.unwrap_or_else(|| match &*word {
        "failure" => format_ident!("Failure"),
        "retry" => format_ident!("Retry"),
        "original" => format_ident!("Done"),
        _ => format_ident!("Main"),
    });
    let constant = format_ident!("{}", word.to_uppercase());
    Ok((
        quote!(#[doc = #doc] #[allow(dead_code)] pub const #constant: ::weir_api::Route = ::weir_api::Route(#index);),
        quote!(::weir_api::RouteInfo {
            name: #name,
            aliases: &[#(#aliases),*],
            doc: #doc,
            role: ::weir_api::Role::#role,
            only: #only,
        }),
    ))
}
