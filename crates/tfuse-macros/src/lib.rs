//! Internal to tfuse: the macros that declare ops, rules and C functions.

mod c_function;
mod rules;
mod tf_op;

use proc_macro::TokenStream;

/// Registers a function as the lowering of TensorFlow ops: `#[tf_op("FusedBatchNormV3", "FusedBatchNorm")]`.
///
/// Later names are older forms of the first: they take its defaults for the attributes that they lack, and drop the
/// outputs that they lack. `ignores = ["name"]` lists attributes that cannot change the result.
#[proc_macro_attribute]
pub fn tf_op(arguments: TokenStream, function: TokenStream) -> TokenStream {
    tf_op::expand(arguments.into(), function.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares named rewrite rules.
#[proc_macro]
pub fn rules(input: TokenStream) -> TokenStream {
    rules::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Exports a safe function to C. The traits of `crate::boundary` convert its arguments and its result.
///
/// `#[length(count)]` marks an array, and `#[length(count, lengths)]` an array of arrays. The parameters that those
/// name are not seen by the body, and neither is `status`, which receives the outcome.
#[proc_macro_attribute]
pub fn c_function(_: TokenStream, function: TokenStream) -> TokenStream {
    c_function::expand(function.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
