//! `rules!`: a list of rewrite rules, as an expression of type `&[Rule]`.
//!
//! A rule is `exact|approx name: pattern [if guard] => result;`.
//!
//! | Pattern | Matches |
//! |---|---|
//! | `x`, `_`, `x @ pattern` | any value, or one that matches the pattern |
//! | `1.0` | a constant whose elements all are that number |
//! | `Const(tensor)` | a constant |
//! | `Mul(a, b)` | the op that `Mul` names here; a commutative one in both orders |
//! | `Transpose[order](x)` | `Op::Transpose(order)`, with the attributes bound by reference |
//! | `Concat[axis](..parts)` | any number of operands |
//! | `Elementwise[op](..operands)` | any elementwise op |
//!
//! The guard is a Rust condition, and may bind names with `let`. The result is an op written as in a pattern, or any
//! Rust expression that gives a value. Both can use `cx`, the `rewrite::Context` of the calling crate, and `?`.

mod pattern;

use pattern::Pattern;
use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Result, Token};

struct Rule {
    exact: bool,
    name: Ident,
    pattern: Pattern,
    guard: Option<Expr>,
    result: Term,
}

enum Term {
    Op { name: Ident, attributes: Option<TokenStream>, operands: Vec<Term> },
    Rust(Box<Expr>),
}

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let rules = Punctuated::<Rule, Token![;]>::parse_terminated.parse2(input)?;
    let rules = rules.iter().map(Rule::expand);
    Ok(quote!(&[#(#rules),*]))
}

impl Parse for Rule {
    fn parse(input: ParseStream) -> Result<Self> {
        let kind: Ident = input.parse()?;
        if kind != "exact" && kind != "approx" {
            return Err(syn::Error::new(kind.span(), "a rule starts with `exact` or `approx`"));
        }
        let name = input.parse()?;
        input.parse::<Token![:]>()?;
        let pattern: Pattern = input.parse()?;
        pattern.check_names(&mut Vec::new())?;
        let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
        input.parse::<Token![=>]>()?;
        Ok(Self { exact: kind == "exact", name, pattern, guard, result: input.parse()? })
    }
}

impl Rule {
    fn expand(&self) -> TokenStream {
        let (name, exact, result) = (self.name.to_string(), self.exact, self.result.expand());
        let mut body = quote!(let result = #result; return Ok(Some(result)););
        if let Some(guard) = &self.guard {
            body = quote!(if #guard { #body });
        }
        let body = self.pattern.expand("root", body);
        quote!(crate::rewrite::Rule { name: #name, exact: #exact, apply: |cx, root| { #body Ok(None) } })
    }
}

/// Whether an op comes next: a capitalised name, then attributes or operands.
fn sees_op(input: ParseStream) -> bool {
    let capitalised = input.cursor().ident().is_some_and(|(name, _)| name.to_string().starts_with(char::is_uppercase));
    capitalised && (input.peek2(syn::token::Bracket) || input.peek2(syn::token::Paren))
}

fn parse_attributes(input: ParseStream) -> Result<Option<TokenStream>> {
    if !input.peek(syn::token::Bracket) {
        return Ok(None);
    }
    let content;
    syn::bracketed!(content in input);
    content.parse().map(Some)
}

fn parse_list<T: Parse>(input: ParseStream) -> Result<Vec<T>> {
    Ok(input.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

impl Parse for Term {
    fn parse(input: ParseStream) -> Result<Self> {
        if !sees_op(input) {
            return input.parse().map(Self::Rust);
        }
        let (name, attributes) = (input.parse()?, parse_attributes(input)?);
        let operands;
        syn::parenthesized!(operands in input);
        Ok(Self::Op { name, attributes, operands: parse_list(&operands)? })
    }
}

impl Term {
    fn expand(&self) -> TokenStream {
        match self {
            Self::Rust(expression) => quote!(#expression),
            Self::Op { name, attributes, operands } => {
                let op = match attributes {
                    Some(attributes) => quote!(::tfuse_ir::Op::#name(#attributes)),
                    None => quote!(crate::rewrite::Head::op(#name)),
                };
                let operands = operands.iter().map(Self::expand);
                quote!(cx.op(#op, &[#(#operands),*])?)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use quote::quote;

    #[test]
    fn mistakes_are_explained() {
        let error = |rule| super::expand(rule).unwrap_err().to_string();
        assert!(error(quote!(fast drop: Neg(x) => x;)).contains("`exact` or `approx`"));
        assert!(error(quote!(exact cancel: Sub(x, x) => x;)).contains("bound twice"));
    }
}
