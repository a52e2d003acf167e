"""The command, and LiteRT as the judge of what it writes."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

BINARY = os.environ.get("TFUSE_BINARY", Path(__file__).parents[2] / "target/debug/tfuse")
RESOLVERS = {"XNNPACK": OpResolverType.AUTO, "plain kernels": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES}
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def run_converter(*arguments):
    return subprocess.run([BINARY, "convert", *map(str, arguments)], capture_output=True, text=True)


class Runtime:
    """One loaded file, whose calls share its state."""

    def __init__(self, path, resolver=OpResolverType.AUTO):
        self.interpreter = Interpreter(model_path=str(path), experimental_op_resolver_type=resolver)

    def __call__(self, inputs, key=None):
        # LiteRT misreads a scalar that is an object.
        inputs = {name: x.astype(bytes) if x.dtype == object and not x.ndim else x for name, x in inputs.items()}
        return self.interpreter.get_signature_runner(key)(**inputs)


def parsed(path):
    return schema.ModelT.InitFromPackedBuf(Path(path).read_bytes())


def op_name(model, operator):
    code = model.operatorCodes[operator.opcodeIndex]
    return code.customCode.decode() if code.customCode else NAMES[code.builtinCode]


def ops_of(path):
    model = parsed(path)
    return Counter(op_name(model, operator) for graph in model.subgraphs for operator in graph.operators or [])


def versions_of(path):
    return {NAMES[code.builtinCode]: code.version for code in parsed(path).operatorCodes}


def relative_error(got, want):
    return float(np.linalg.norm(got.astype("f8") - want) / np.linalg.norm(want))


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, "float32")


def weights(*shape):
    """They keep the size of what passes through them."""
    return normal(*shape, seed=1) / np.float32(np.sqrt(np.prod(shape[:-1])))


def batches(*shape):
    """Calls with one input, whose batch grows and shrinks."""
    return [{"x": normal(rows, *shape)} for rows in (1, 5, 2)]
