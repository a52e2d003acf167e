//! The left side of a rule.

use super::{parse_attributes, parse_list, sees_op};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Ident, LitFloat, Result, Token};

pub enum Pattern {
    Any,
    Bound(Ident, Box<Pattern>),
    Number(f64),
    Constant(Ident),
    Op { name: Ident, attributes: Option<TokenStream>, operands: Operands },
}

pub enum Operands {
    Each(Vec<Pattern>),
    All(Ident),
}

impl Parse for Pattern {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.parse::<Option<Token![_]>>()?.is_some() {
            return Ok(Self::Any);
        }
        if !input.peek(Ident) {
            let sign = if input.parse::<Option<Token![-]>>()?.is_some() { -1.0 } else { 1.0 };
            return Ok(Self::Number(sign * input.parse::<LitFloat>()?.base10_parse::<f64>()?));
        }
        let is_op = sees_op(input);
        let name: Ident = input.parse()?;
        if !is_op {
            let inner = if input.parse::<Option<Token![@]>>()?.is_some() { input.parse()? } else { Self::Any };
            return Ok(Self::Bound(name, Box::new(inner)));
        }
        let attributes = parse_attributes(input)?;
        let content;
        syn::parenthesized!(content in input);
        if name == "Const" {
            return content.parse().map(Self::Constant);
        }
        let operands = match content.parse::<Option<Token![..]>>()? {
            Some(_) => Operands::All(content.parse()?),
            None => Operands::Each(parse_list(&content)?),
        };
        Ok(Self::Op { name, attributes, operands })
    }
}

impl Pattern {
    /// A second binding would shadow the first, rather than require the same value.
    pub fn check_names<'a>(&'a self, seen: &mut Vec<&'a Ident>) -> Result<()> {
        if let Self::Bound(name, _) | Self::Constant(name) = self {
            if seen.contains(&name) {
                return Err(syn::Error::new(name.span(), "this name is bound twice: compare values in the guard"));
            }
            seen.push(name);
        }
        match self {
            Self::Bound(_, inner) => inner.check_names(seen),
            Self::Op { operands: Operands::Each(each), .. } => each.iter().try_for_each(|one| one.check_names(seen)),
            _ => Ok(()),
        }
    }

    /// Code that runs `body` for each way in which the value in the variable `place` matches.
    pub fn expand(&self, place: &str, body: TokenStream) -> TokenStream {
        let value = format_ident!("{place}");
        match self {
            Self::Any => body,
            Self::Bound(name, inner) => inner.expand(place, quote!(let #name = #value; #body)),
            Self::Number(number) => quote!(if cx.is_all(#value, #number) { #body }),
            Self::Constant(name) => quote!(if let Some(#name) = cx.as_constant(#value) { #body }),
            Self::Op { name, attributes, operands } => {
                let node = format_ident!("{place}_node");
                let mut body = operands.expand(place, &node, body);
                let test = match attributes {
                    None => quote!(*op == crate::rewrite::Head::op(#name)),
                    Some(binding) if name == "Elementwise" => {
                        body = quote!(let #binding = &#node.op; #body);
                        quote!(op.is_elementwise())
                    }
                    Some(attributes) => {
                        body = quote!(if let ::tfuse_ir::Op::#name(#attributes) = &#node.op { #body });
                        quote!(matches!(op, ::tfuse_ir::Op::#name(..)))
                    }
                };
                quote!(if let Some(#node) = cx.producer_if(#value, |op| #test) { #body })
            }
        }
    }
}

impl Operands {
    fn expand(&self, place: &str, node: &Ident, body: TokenStream) -> TokenStream {
        let patterns = match self {
            Self::All(name) => return quote!(let #name = &#node.inputs[..]; #body),
            Self::Each(patterns) => patterns,
        };
        let places: Vec<String> = (0..patterns.len()).map(|index| format!("{place}_{index}")).collect();
        let body = patterns.iter().zip(&places).rfold(body, |body, (pattern, place)| pattern.expand(place, body));
        let variables = places.iter().map(|place| format_ident!("{place}"));
        quote!(for [#(#variables),*] in #node.orders() { #body })
    }
}
