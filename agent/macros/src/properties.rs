//! Fields to properties.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Data, DeriveInput, Error, Field, Ident, Result};

use crate::options::{Options, optional, required_doc};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let Data::Struct(data) = &input.data else { return Err(Error::new(input.ident.span(), "expected a struct")) };
    let (mut fields, mut reads, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for field in &data.fields {
        let ident = field.ident.as_ref().ok_or_else(|| Error::new_spanned(field, "expected a named field"))?;
        if !field.attrs.iter().any(|attribute| attribute.path().is_ident("property")) {
            values.push(quote!(#ident: ::core::default::Default::default()));
            continue;
        }
        let (declaration, read) = property(field, ident, fields.len())?;
        let local = format_ident!("field_{}", fields.len());
        fields.push(declaration);
        reads.push(quote!(let #local = #read;));
        values.push(quote!(#ident: #local?));
    }
    for (attribute, inert) in [("refused", false), ("inert", true)] {
        for options in Options::each(&input.attrs, attribute)? {
            fields.push(unsupported(options, inert)?);
        }
    }
    let ident = &input.ident;
    // Every field is read before any `?`, so that all problems are reported at once.
    Ok(quote! {
        impl ::weir_api::Properties for #ident {
            const FIELDS: &'static [::weir_api::Field] = &[#(#fields),*];

            fn read(setup: &mut ::weir_api::Setup<'_>) -> ::core::option::Option<Self> {
                let _ = &setup;
                #(#reads)*
                Some(Self { #(#values),* })
            }
        }
    })
}

/// The declaration of one field, and the expression that reads it.
fn property(field: &Field, ident: &Ident, index: usize) -> Result<(TokenStream, TokenStream)> {
    let mut options = Options::merged(&field.attrs, "property", ident.span())?;
    let ty = &field.ty;
    if options.flag("flatten") {
        options.finish()?;
        let group = quote!(<#ty as ::weir_api::Properties>);
        return Ok((quote!(::weir_api::Field::Group(#group::FIELDS)), quote!(#group::read(setup))));
    }
    let doc = required_doc(&field.attrs, ident.span())?;
    if options.flag("dynamic") {
        options.finish()?;
        let declaration = quote!(::weir_api::Field::dynamic(#doc, ::core::marker::PhantomData::<#ty>));
        return Ok((declaration, quote!(setup.read_dynamic())));
    }
    let name = options.value("name").unwrap_or_else(|| title_case(&ident.to_string()));
    let aliases = options.values("alias");
    let default = options.value("default");
    let mut default_of = |key| match options.value(key) {
        Some(own) => optional((!own.is_empty()).then_some(own)),
        None => optional(default.as_ref()),
    };
    let defaults = ["native_default", "java_default", "cpp_default"].map(&mut default_of);
    let (only, unit, expand) = (options.only()?, optional(options.value("unit")), options.flag("expand"));
    options.finish()?;
    let declaration = quote!(::weir_api::Field::Property(::weir_api::PropertyInfo {
        name: #name,
        aliases: &[#(#aliases),*],
        doc: #doc,
        value: <#ty as ::weir_api::Property>::INFO,
        defaults: [#(#defaults),*],
        only: #only,
        unit: #unit,
        expand: #expand,
    }));
    Ok((declaration, quote!(setup.read::<#ty>(&<Self as ::weir_api::Properties>::FIELDS[#index]))))
}

fn unsupported(mut options: Options, inert: bool) -> Result<TokenStream> {
    let (name, reason) = (options.text("the property's name")?, options.text("the reason")?);
    let (aliases, harmless) = (options.values("alias"), options.values("unless"));
    options.finish()?;
    Ok(quote!(::weir_api::Field::Unsupported(::weir_api::Unsupported {
        name: #name,
        aliases: &[#(#aliases),*],
        reason: #reason,
        inert: #inert,
        harmless: &[#(#harmless),*],
    })))
}

fn title_case(snake_case: &str) -> String {
    let capitalise = |word: &str| word[..1].to_uppercase() + &word[1..];
    snake_case.split('_').filter(|word| !word.is_empty()).map(capitalise).collect::<Vec<_>>().join(" ")
}
