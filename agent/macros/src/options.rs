//! The one grammar of all our attributes: `#[name(word, "text", key = "text", key = word)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, Ident, Lit, LitStr, Meta, Result, Token};

struct Entry {
    /// Absent for bare text.
    key: Option<Ident>,
    /// Absent for a bare word.
    value: Option<String>,
}

impl Parse for Entry {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if input.peek(LitStr) {
            return Ok(Self { key: None, value: Some(input.parse::<LitStr>()?.value()) });
        }
        let key = Some(Ident::parse_any(input)?);
        let value = match input.parse::<Option<Token![=]>>()? {
            None => None,
            Some(_) if input.peek(LitStr) => Some(input.parse::<LitStr>()?.value()),
            Some(_) => Some(Ident::parse_any(input)?.to_string()),
        };
        Ok(Self { key, value })
    }
}

/// Entries are removed as they are read, so that [`finish`](Self::finish) can reject the rest.
pub struct Options {
    entries: Vec<Entry>,
    span: Span,
}

impl Options {
    /// One set of options for each attribute of this name.
    pub fn each(attributes: &[Attribute], name: &str) -> Result<Vec<Self>> {
        let parse = |attribute: &Attribute| {
            let entries = match attribute.meta {
                Meta::Path(_) => Punctuated::new(),
                _ => attribute.parse_args_with(Punctuated::<Entry, Token![,]>::parse_terminated)?,
            };
            Ok(Self { entries: entries.into_iter().collect(), span: attribute.span() })
        };
        attributes.iter().filter(|attribute| attribute.path().is_ident(name)).map(parse).collect()
    }

    /// All attributes of this name, as one.
    pub fn merged(attributes: &[Attribute], name: &str, span: Span) -> Result<Self> {
        let entries = Self::each(attributes, name)?.into_iter().flat_map(|options| options.entries).collect();
        Ok(Self { entries, span })
    }

    fn remove(&mut self, wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        self.entries.iter().position(wanted).map(|index| self.entries.remove(index))
    }

    pub fn value(&mut self, key: &str) -> Option<String> {
        self.remove(|entry| entry.value.is_some() && entry.key.as_ref().is_some_and(|own| own == key))?.value
    }

    pub fn values(&mut self, key: &str) -> Vec<String> {
        std::iter::from_fn(|| self.value(key)).collect()
    }

    pub fn required(&mut self, key: &str) -> Result<String> {
        self.value(key).ok_or_else(|| self.error(&format!("`{key} = \"...\"` is missing")))
    }

    pub fn flag(&mut self, key: &str) -> bool {
        self.remove(|entry| entry.value.is_none() && entry.key.as_ref().is_some_and(|own| own == key)).is_some()
    }

    /// The next bare word.
    pub fn word(&mut self, meaning: &str) -> Result<Ident> {
        let word = self.remove(|entry| entry.value.is_none()).and_then(|entry| entry.key);
        word.ok_or_else(|| self.error(&format!("{meaning} is missing")))
    }

    /// The next bare text.
    pub fn text(&mut self, meaning: &str) -> Result<String> {
        let text = self.remove(|entry| entry.key.is_none()).and_then(|entry| entry.value);
        text.ok_or_else(|| self.error(&format!("{meaning} is missing")))
    }

    /// The value of `key` as a variant of one of the API's enums, spelt in any case.
    pub fn variant(&mut self, key: &str, variants: &[&str]) -> Result<Option<Ident>> {
        let Some(value) = self.value(key) else { return Ok(None) };
        match variants.iter().find(|variant| variant.eq_ignore_ascii_case(&value)) {
            Some(variant) => Ok(Some(Ident::new(variant, self.span))),
            None => Err(self.error(&format!("`{key}` is one of {}", variants.join(", ")))),
        }
    }

    /// `only = java`, as an `Option<Dialect>`.
    pub fn only(&mut self) -> Result<TokenStream> {
        let dialect = self.variant("only", &["Java", "Cpp", "Native"])?;
        Ok(optional(dialect.map(|dialect| quote!(::weir_api::Dialect::#dialect))))
    }

    pub fn finish(self) -> Result<()> {
        match self.entries.first() {
            None => Ok(()),
            Some(Entry { key: Some(key), .. }) => Err(Error::new(key.span(), "unknown or repeated option")),
            Some(_) => Err(self.error("unexpected text")),
        }
    }

    fn error(&self, message: &str) -> Error {
        Error::new(self.span, message)
    }
}

pub fn optional(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}

/// The doc comment, which is the user's manual.
pub fn doc(attributes: &[Attribute]) -> String {
    let line = |attribute: &Attribute| match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(syn::ExprLit { lit: Lit::Str(text), .. }) if attribute.path().is_ident("doc") => {
            let text = text.value();
            Some(text.strip_prefix(' ').unwrap_or(&text).to_owned())
        }
        _ => None,
    };
    attributes.iter().filter_map(line).collect::<Vec<_>>().join("\n")
}

pub fn required_doc(attributes: &[Attribute], span: Span) -> Result<String> {
    Some(doc(attributes))
        .filter(|doc| !doc.is_empty())
        .ok_or_else(|| Error::new(span, "a doc comment is needed here: it becomes the reference page"))
}
