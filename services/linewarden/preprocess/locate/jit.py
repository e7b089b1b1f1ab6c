"""Loops that Numba compiles once, and that later processes load without it.

Numba's own cache takes all of Numba to read, which costs every process 0.4 s and 100 MB. So a
kernel is compiled as a C function, and its machine code is kept in a file that LLVM alone can load.

A kernel takes C-contiguous arrays and floats, and writes its results into the arrays. It cannot
allocate or raise, and it runs without the GIL or bounds checks. It may call `helper` functions,
and use constants, of this folder alone: its code is made anew only when a file here changes.
"""

import ctypes
import hashlib
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeAlias, TypeVar

import llvmlite
import llvmlite.binding as llvm
import numpy as np
from numpy.typing import DTypeLike, NDArray

from linewarden.contract.errors import InputError
from linewarden.contract.writing import write_whole

Arguments = ParamSpec("Arguments")
Function = TypeVar("Function", bound=Callable[..., Any])
Signature: TypeAlias = tuple[tuple[np.dtype[Any], int], ...]  # dtype and ndim, of each argument

CACHE_LINE = 64  # bytes

_FLOAT = np.dtype(np.float64), 0
# Not all of fast math: its approximate roots and reciprocals differ from one CPU to another.
_MATH = {"nnan", "ninf", "nsz", "contract", "reassoc"}
_OPTIONS = {"fastmath": _MATH, "error_model": "numpy"}
_HERE = Path(__file__).parent
# Read on import, since an upgrade may replace the files under a process that compiles later.
_SOURCE = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(_HERE.glob("*.py"))))).digest()
_USERS = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
_FOLDERS = [_HERE / "__pycache__", Path(_USERS, "linewarden")]  # relative, if there is no home
if _chosen := os.environ.get("NUMBA_CACHE_DIR"):
    _FOLDERS = [Path(_chosen).absolute()]

_unregistered: list[Callable[..., Any]] = []
_lock = threading.Lock()


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """`np.empty` at the start of a cache line. A vector that straddles two is slow to store."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.ctypes.data % CACHE_LINE)


def helper(function: Function) -> Function:
    """A function that kernels call."""
    _unregistered.append(function)
    return function


def kernel(function: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Compile a loop on first use, and keep it on disk."""
    loaded: dict[Signature, Callable[..., None]] = {}

    @wraps(function)
    def call(*arguments: Any) -> None:
        kinds, values = [], []
        for argument in arguments:
            if not isinstance(argument, np.ndarray):
                kinds.append(_FLOAT)
                values.append(argument)
            elif argument.flags.c_contiguous:
                kinds.append((argument.dtype, argument.ndim))
                values += argument.ctypes.data, *argument.shape
            else:
                raise ValueError(f"{function.__name__} takes C-contiguous arrays")
        signature = tuple(kinds)
        if signature not in loaded:
            with _lock:
                loaded[signature] = _load(function, signature)
        loaded[signature](*values)

    return call  # type: ignore[return-value]


@cache
def _load(function: Callable[..., None], signature: Signature) -> Callable[..., None]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    if "NUMBA_CPU_NAME" in os.environ:
        cpu, features = os.environ["NUMBA_CPU_NAME"], os.environ.get("NUMBA_CPU_FEATURES", "")
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu, features, opt=3, jit=True)
    key = repr((_SOURCE, signature, llvmlite.__version__, target.triple, cpu, features))
    name = f"{function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.o"
    code = _kept(name, lambda: _compile(function, signature, machine))

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address("kernel")
    engine.detach()  # so that the code is never freed
    types: list[Any] = []
    for _, ndim in signature:
        types += [ctypes.c_void_p, *[ctypes.c_ssize_t] * ndim] if ndim else [ctypes.c_double]
    return ctypes.CFUNCTYPE(None, *types)(address)


def _kept(name: str, make: Callable[[], bytes]) -> bytes:
    """An object file, made if no folder has it, and then kept in the first that can be written."""
    files = [folder / name for folder in _FOLDERS if folder.is_absolute()]
    for file in files:
        with suppress(OSError):
            return file.read_bytes()
    data = make()
    if b"NRT_Mem" in data or b"numba_" in data:  # it would crash a process that has no Numba
        return data
    for file in files:
        with suppress(InputError):
            write_whole(file, data)
            break
    return data


def _compile(function: Callable[..., None], signature: Signature, machine: Any) -> bytes:
    """An object file whose `kernel` takes each array as its address and then its shape."""
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        register_jitable(**_OPTIONS)(_unregistered.pop())
    names: list[str] = []
    types: list[Any] = []
    arguments = []
    for index, (dtype, ndim) in enumerate(signature):
        name, shape = f"a{index}", [f"a{index}_{axis}" for axis in range(ndim)]
        element = numba.from_dtype(dtype)
        names += name, *shape
        types += numba.types.CPointer(element) if ndim else element, *[numba.intp] * ndim
        arguments.append(f"carray({name}, ({', '.join(shape)},))" if ndim else name)
    scope = {"function": numba.njit(inline="always")(function), "carray": numba.carray}
    entry = eval(f"lambda {', '.join(names)}: function({', '.join(arguments)})", scope)
    compiled = numba.cfunc(numba.void(*types), **_OPTIONS)(entry)
    module = llvm.parse_assembly(compiled.inspect_llvm())
    module.get_function(compiled.native_name).name = "kernel"
    # Once all else is private, LLVM sees that nothing raises, and drops Numba's runtime.
    for other in module.functions:
        if other.name != "kernel" and not other.is_declaration:
            other.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_ipsccp_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return bytes(machine.emit_object(module))
