//! `#[tf_op]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::{Expr, ItemFn, Token};

pub fn expand(arguments: TokenStream, function: TokenStream) -> syn::Result<TokenStream> {
    let function: ItemFn = syn::parse2(function)?;
    let (mut names, mut ignores) = (Vec::new(), quote!([]));
    for argument in Punctuated::<Expr, Token![,]>::parse_terminated.parse2(arguments)? {
        match argument {
            Expr::Lit(name) => names.push(name),
            Expr::Assign(syn::ExprAssign { left, right, .. }) if quote!(#left).to_string() == "ignores" => {
                ignores = quote!(#right);
            }
            other => return Err(syn::Error::new_spanned(other, "expected an op's name or `ignores = [..]`")),
        }
    }
    let name = &function.sig.ident;
    let inputs = (0..function.sig.inputs.len().saturating_sub(1)).map(|index| quote!(cx.argument(#index)?));
    Ok(quote! {
        #function

        ::inventory::submit! {
            crate::registry::Registration {
                names: &[#(#names),*],
                ignores: &#ignores,
                lower: |cx| #name(cx, #(#inputs),*).map(crate::registry::Outputs::into_values),
            }
        }
    })
}
