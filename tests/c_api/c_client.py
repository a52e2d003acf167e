"""TensorFlow's C API through ctypes, for any library that has it. Nothing that it makes is freed but tensors."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

import numpy as np

DTYPES = {
    1: "float32", 2: "float64", 3: "int32", 4: "uint8", 5: "int16", 6: "int8", 7: "object", 8: "complex64", 9: "int64",
    10: "bool", 17: "uint16", 18: "complex128", 19: "float16", 22: "uint32", 23: "uint64",
}  # fmt: skip
NUMBERS = {np.dtype(name): number for number, name in DTYPES.items()}
STORED_AS = {11: 6, 12: 4, 13: 3, 15: 5, 16: 17}
BFLOAT16, STRING_BYTES = 14, 24


class Pointer(c_void_p):
    """Unlike its base, it stays a pointer when a function returns it."""


class Output(ctypes.Structure):
    _fields_ = (("operation", Pointer), ("index", c_int))


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("length", c_size_t), ("deallocator", c_void_p))


class StatusError(Exception):
    def __init__(self, code, message):
        super().__init__(f"code {code}: {message}")
        self.code = code


def array(kind, items):
    items = list(items)
    return (kind * len(items))(*items)


class Client:
    def __init__(self, path):
        self.library = ctypes.CDLL(str(path))
        self.status = self.call("TF_NewStatus")

    def call(self, name, *arguments, returns=Pointer):
        function = self.library[name]
        function.restype = returns
        return function(*(it.encode() if isinstance(it, str) else it for it in arguments))

    def checked(self, name, *arguments, returns=Pointer):
        """For a function whose last argument is a status."""
        result = self.call(name, *arguments, self.status, returns=returns)
        if code := self.call("TF_GetCode", self.status, returns=c_int):
            raise StatusError(code, self.call("TF_Message", self.status, returns=c_char_p).decode(errors="replace"))
        return result

    def buffer(self, data):
        return self.call("TF_NewBufferFromString", data, c_size_t(len(data)))

    def contents(self, buffer):
        buffer = ctypes.cast(buffer, POINTER(Buffer)).contents
        return ctypes.string_at(buffer.data, buffer.length)

    def written(self, name, *arguments):
        """What a function writes to the buffer that it takes before its status."""
        buffer = self.call("TF_NewBuffer")
        self.checked(name, *arguments, buffer)
        return self.contents(buffer)

    def tensor(self, value, dtype=None):
        value = np.asarray(value, order="C")
        if dtype == BFLOAT16:
            value = (value.astype("float32").view("uint32") >> 16).astype("uint16")
        size = value.size * STRING_BYTES if value.dtype == object else value.nbytes
        dims = array(c_int64, value.shape)
        tensor = self.call("TF_AllocateTensor", dtype or NUMBERS[value.dtype], dims, value.ndim, c_size_t(size))
        data = self.call("TF_TensorData", tensor).value
        if value.dtype != object:
            ctypes.memmove(data, value.ctypes.data, size)
            return tensor
        for position, text in enumerate(value.flat):
            string = Pointer(data + position * STRING_BYTES)
            self.call("TF_StringInit", string)
            self.call("TF_StringCopy", string, text, c_size_t(len(text)))
        return tensor

    def value(self, tensor):
        """Deletes the tensor."""
        rank, dtype = (self.call(name, tensor, returns=c_int) for name in ("TF_NumDims", "TF_TensorType"))
        shape = [self.call("TF_Dim", tensor, axis, returns=c_int64) for axis in range(rank)]
        data = self.call("TF_TensorData", tensor).value
        value = np.empty(shape, "uint16" if dtype == BFLOAT16 else DTYPES[STORED_AS.get(dtype, dtype)])
        if value.dtype != object:
            ctypes.memmove(value.ctypes.data, data, value.nbytes)
        for position in range(value.size if value.dtype == object else 0):
            string = Pointer(data + position * STRING_BYTES)
            size = self.call("TF_StringGetSize", string, returns=c_size_t)
            value.flat[position] = ctypes.string_at(self.call("TF_StringGetDataPointer", string), size)
        self.call("TF_DeleteTensor", tensor)
        return (value.astype("uint32") << 16).view("float32") if dtype == BFLOAT16 else value

    def import_graph(self, graph_def):
        graph, options = self.call("TF_NewGraph"), self.call("TF_NewImportGraphDefOptions")
        self.checked("TF_GraphImportGraphDef", graph, self.buffer(graph_def), options)
        return graph

    def session(self, graph):
        return self.checked("TF_NewSession", graph, self.call("TF_NewSessionOptions"))

    def load(self, folder, tags=("serve",)):
        """The graph, the session and the serialized MetaGraphDef."""
        graph, options, meta = map(self.call, ["TF_NewGraph", "TF_NewSessionOptions", "TF_NewBuffer"])
        tags = array(c_char_p, map(str.encode, tags))
        session = self.checked("TF_LoadSessionFromSavedModel", options, None, str(folder), tags, len(tags), graph, meta)
        return graph, session, self.contents(meta)

    def output(self, graph, name):
        node, _, index = name.partition(":")
        return Output(self.call("TF_GraphOperationByName", graph, node), int(index or 0))

    def shape(self, graph, name):
        output = self.output(graph, name)
        rank = self.checked("TF_GraphGetTensorNumDims", graph, output, returns=c_int)
        dims = array(c_int64, [0] * rank)
        self.checked("TF_GraphGetTensorShape", graph, output, dims, rank)
        return None if rank < 0 else list(dims)

    def run(self, graph, session, feeds, fetches, targets=()):
        fed, fetched = (array(Output, [self.output(graph, name) for name in names]) for names in (feeds, fetches))
        dtypes = [self.call("TF_OperationOutputType", output, returns=c_int) % 100 for output in fed]
        values = array(Pointer, map(self.tensor, feeds.values(), dtypes))
        results = array(Pointer, [None] * len(fetched))
        targets = array(Pointer, [self.output(graph, name).operation for name in targets])
        try:
            lists = fed, values, len(fed), fetched, results, len(fetched), targets, len(targets)
            self.checked("TF_SessionRun", session, None, *lists, None)
        finally:
            for value in values:
                self.call("TF_DeleteTensor", value)
        return [self.value(result) for result in results]

    def context(self):
        return self.checked("TFE_NewContext", self.call("TFE_NewContextOptions"))

    def handle(self, value, dtype=None):
        return self.checked("TFE_NewTensorHandle", self.tensor(value, dtype))

    def resolve(self, handle):
        return self.value(self.checked("TFE_TensorHandleResolve", handle))

    def execute(self, context, name, inputs, attrs=()):
        """The attributes are pairs of a name and a serialized AttrValue."""
        op, count = self.checked("TFE_NewOp", context, name), c_int(256)
        for key, value in attrs:
            self.checked("TFE_OpSetAttrValueProto", op, key, value, c_size_t(len(value)))
        for handle in inputs:
            self.checked("TFE_OpAddInput", op, handle)
        results = array(Pointer, [None] * count.value)
        self.checked("TFE_Execute", op, results, byref(count))
        self.call("TFE_DeleteOp", op)
        return results[: count.value]
