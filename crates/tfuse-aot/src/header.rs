//! The C header.

use crate::identifiers::{commented, members};
use crate::{Prefix, Target};
use itertools::{Itertools, izip};
use tfuse_image::{Interface, Port};
use tfuse_tensor::{DType, Dim, Formula};

pub fn text(target: &Target, prefix: &Prefix, interface: &Interface) -> String {
    let Interface { sizes, inputs, outputs } = interface;
    // Tensors come first, so that it is a size whose name gives way.
    let names = members(inputs.iter().map(|port| port.name.as_str()).chain(sizes.iter().map(String::as_str)));
    let (input_names, sizes) = names.split_at(inputs.len());
    let remark = |port: &Port| {
        let shape = port.shape.iter().map(|dim| dim.as_ref().map_or("?".to_owned(), |dim| formula(dim, sizes)));
        format!("/* \"{}\": {}[{}] */", commented(&port.name), port.dtype, shape.format(", "))
    };

    let input = |(port, name): (&Port, _)| format!("    const {} *{name}; {}\n", c_type(port.dtype), remark(port));
    let input_members = sizes.iter().map(|name| format!("    size_t {name};\n"));
    let mut input_members = input_members.chain(izip!(inputs, input_names).map(input)).join("");
    if input_members.is_empty() {
        input_members += "    char none;\n";
    }
    let output = |(port, name): (&Port, String)| {
        let shape = if port.shape.is_empty() { String::new() } else { format!(", shape[{}]", port.shape.len()) };
        format!(
            "    struct {{ {} *data; size_t capacity, count{shape}; }} {name}; {}\n",
            c_type(port.dtype),
            remark(port)
        )
    };
    let output_members = izip!(outputs, members(outputs.iter().map(|port| port.name.as_str()))).map(output).join("");

    let (machine, level, runtime) = (target.machine().name(), target.isa.name(), include_str!("runtime.h"));
    format!(
        r#"/* Written by tfuse compile, for {machine} Linux with {level}. Link {prefix}.o and libtfuse_static.a. */
#ifndef TFUSE_MODEL_{prefix}_H
#define TFUSE_MODEL_{prefix}_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{runtime}
/* The sizes of a call, and its arrays in row-major order. */
typedef struct {prefix}_inputs {{
{input_members}}} {prefix}_inputs;

/* Give each its data, with a capacity in elements. A call sets the count and the shape. */
typedef struct {prefix}_outputs {{
{output_members}}} {prefix}_outputs;

/* Computes the outputs. Any number of threads may call it at once. */
tfuse_status {prefix}_run(const {prefix}_inputs *inputs, {prefix}_outputs *outputs, const tfuse_options *options);

/* From the sizes alone, sets the outputs' counts and shapes, and the workspace_bytes that suit the options' threads.
   Either of those two may be null. */
tfuse_status {prefix}_measure(const {prefix}_inputs *inputs, {prefix}_outputs *outputs, tfuse_options *options);

#ifdef __cplusplus
}}
#endif

#endif
"#
    )
}

fn c_type(dtype: DType) -> String {
    match dtype {
        DType::Bool => "bool".to_owned(),
        DType::F32 => "float".to_owned(),
        DType::F64 => "double".to_owned(),
        _ if dtype.is_integer() => format!("{dtype}_t"),
        _ => format!("tfuse_{dtype}"),
    }
}

fn formula(dim: &Dim, sizes: &[String]) -> String {
    let list = |dims: &[Dim], between| dims.iter().map(|dim| formula(dim, sizes)).join(between);
    match dim.formula() {
        Formula::Constant(value) => value.to_string(),
        Formula::Symbol(symbol) => sizes[symbol.index as usize].clone(),
        Formula::Sum(terms) => list(&terms, " + ").replace("+ -", "- "),
        Formula::Product(factors) => list(&factors, " * "),
        Formula::Div(operands) => format!("floor_div({})", list(&operands, ", ")),
        Formula::Min(operands) => format!("min({})", list(&operands, ", ")),
        Formula::Max(operands) => format!("max({})", list(&operands, ", ")),
        Formula::IfNegative([test, choices @ ..]) => {
            format!("({} < 0 ? {})", formula(&test, sizes), list(&choices, " : "))
        }
    }
}
