//! `#[c_function]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Error, FnArg, Ident, ItemFn, Pat, Result, ReturnType, Token, Type};

struct Parameter {
    name: Ident,
    pattern: Pat,
    ty: Type,
    /// The parameters that its `#[length]` names.
    lengths: Vec<Ident>,
}

impl Parameter {
    fn parse(input: &FnArg) -> Result<Self> {
        let unnamed = || Error::new_spanned(input, "expected `name: Type`");
        let FnArg::Typed(typed) = input else { return Err(unnamed()) };
        let Pat::Ident(pattern) = &*typed.pat else { return Err(unnamed()) };
        let mut lengths = Vec::new();
        for attribute in &typed.attrs {
            if !attribute.path().is_ident("length") {
                return Err(Error::new_spanned(attribute, "expected `#[length(..)]`"));
            }
            lengths.extend(attribute.parse_args_with(Punctuated::<Ident, Token![,]>::parse_terminated)?);
        }
        Ok(Self { name: pattern.ident.clone(), pattern: (*typed.pat).clone(), ty: (*typed.ty).clone(), lengths })
    }
}

pub fn expand(function: TokenStream) -> Result<TokenStream> {
    let ItemFn { attrs, sig, block, .. } = syn::parse2(function)?;
    let parameters = sig.inputs.iter().map(Parameter::parse).collect::<Result<Vec<_>>>()?;
    let is_length = |name: &Ident| parameters.iter().any(|parameter| parameter.lengths.contains(name));

    let (mut raw, mut typed, mut conversions, mut arguments) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut status = quote!(crate::boundary::StatusOut::NONE);
    for Parameter { name, pattern, ty, lengths } in &parameters {
        if name == "status" || is_length(name) {
            status = if name == "status" { quote!(#name) } else { status };
            raw.push(quote!(#name: #ty));
            continue;
        }
        let kind = match lengths.len() {
            0 => quote!(Argument),
            1 => quote!(Array),
            _ => quote!(Arrays),
        };
        raw.push(quote!(#name: <#ty as crate::boundary::#kind>::Raw));
        typed.push(quote!(#pattern: #ty));
        conversions.push(quote!(let #name = <#ty as crate::boundary::#kind>::from_raw(#name #(, #lengths)*);));
        arguments.push(quote!(#name.map_err(|error| error.at(concat!("argument '", stringify!(#name), "'")))?));
    }
    let name = &sig.ident;
    let result = match &sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, ty) => quote!(#ty),
    };
    // Every argument is converted before any can fail the call, so that those which it owns are freed.
    Ok(quote! {
        #(#attrs)*
        #[allow(unsafe_code, unsafe_op_in_unsafe_fn, non_snake_case, clippy::too_many_arguments, clippy::unused_unit)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn #name(#(#raw),*) -> <#result as crate::boundary::Returned>::Raw {
            fn #name(#(#typed),*) -> #result #block
            crate::boundary::call::<#result>(stringify!(#name), #status, || {
                #(#conversions)*
                Ok(#name(#(#arguments),*))
            })
        }
    })
}
