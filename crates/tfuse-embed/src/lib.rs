//! The runtime of the object files that `tfuse compile` writes. It has no Rust API: a program says
//! `use tfuse_embed as _;`, and calls the functions in an object's header.
//!
//! It is `tfuse-entry`, and a symbol for each op that an object can run beside its kernels. That crate depends on none
//! of the ops, so a program whose models use none takes none of their members from the static library.

// No other library has names that start with `tfuse_op_`.
#![allow(unsafe_code)]

use tfuse_entry as _;
use tfuse_image::{Builder, build, decode};
use tfuse_ir::{Node, Op, Origin};
use tfuse_tensor::Dim;

/// The evaluator, for any core op. A `Measure` comes with the symbol that it defines.
#[unsafe(export_name = "tfuse_op_Core")]
static CORE: Builder = |attributes| {
    let (op, measured): (Op, Option<Dim>) = decode(attributes)?;
    let defines = measured.iter().filter_map(Dim::as_symbol).collect();
    let node = Node { defines, ..Node::new(op, &[], Origin::default()) };
    Ok(Box::new(move |inputs, symbols, budget| tfuse_eval::run_node(&node, inputs, symbols, budget)))
};

macro_rules! export {
    ($($root:ident :: $module:ident { $($op:ident),+ })+) => {$($(
        const _: () = {
            #[unsafe(export_name = concat!("tfuse_op_", stringify!($op)))]
            static BUILDER: Builder = build::<$root::$module::$op>;
        };
    )+)+};
}

tfuse_image::linked_ops!(export);
