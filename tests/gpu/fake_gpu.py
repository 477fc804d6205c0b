"""A strict second device, "fgpu", that holds real values and computes on the CPU.

    import fake_gpu            # before sc2agents; once a process, and it cannot be undone
    sc2agents.train(device="fgpu")   # or device="auto"

sc2agents is imported with "cuda" read as "fgpu", so its CUDA branches are the ones that run.
As CUDA does, it refuses: mixed devices, .numpy(), a generator of the other device, integer matrix
products, and fused Adam on unlike strides. Autocast follows CUDA's lists (ATen/autocast_mode.h).
Not emulated: streams and asynchrony, pinning, memory limits, CUDA's rounding, torch.compile.
`waits` counts, for each line of sc2agents, the reads that would make the host wait for a GPU.
"""

# ruff: noqa: B905, E731, SIM905
import collections
import contextlib
import importlib.machinery
import re
import sys
from pathlib import Path

import torch
from torch.utils import backend_registration
from torch.utils._pytree import tree_leaves, tree_map

NAME, aten = "fgpu", torch.ops.aten
waits, ran = collections.Counter(), collections.Counter()


class Module(backend_registration._DummyBackendModule):
    device = staticmethod(lambda _: contextlib.nullcontext())
    is_bf16_supported = staticmethod(lambda **_: True)
    get_device_name = staticmethod(lambda *_: "an emulated GPU")
    get_device_capability = staticmethod(lambda *_: (8, 0))
    get_amp_supported_dtype = staticmethod(lambda: [torch.bfloat16, torch.float16])
    mem_get_info = staticmethod(lambda *_: (2**33, 2**33))


backend_registration._setup_privateuseone_for_python_backend(NAME, Module())
torch.autograd.set_multithreading_enabled(False)
DEVICE, CPU = torch.device(NAME, 0), torch.device("cpu")
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
_TAKE_CPU_SCALARS = (
    aten.fill_,
    aten.masked_fill,
    aten.masked_fill_,
    aten._foreach_mul_,
    *_INDEXING,
)
_PRODUCTS = (aten.mm, aten.bmm, aten.addmm, aten.addmm_, aten.baddbmm, aten.mv, aten.dot)
_Generator, _empty, _generators = torch.Generator, torch.empty, {}


class Generator(_Generator):
    def __new__(cls, device="cpu"):
        self = super().__new__(cls)
        if torch.device(device).type == NAME:
            _generators[self._cdata] = self  # the dispatcher hands over another Python object
        return self

    def __init__(self, device="cpu"):
        pass


def _wait():
    frame = sys._getframe()
    while frame and "/sc2agents/" not in frame.f_code.co_filename:
        frame = frame.f_back
    if frame:
        waits[f"{frame.f_code.co_filename.rpartition('/sc2agents/')[2]}:{frame.f_lineno}"] += 1


class OnGpu(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        with torch.inference_mode(held.is_inference()):
            self = torch.Tensor._make_wrapper_subclass(
                cls,
                held.shape,
                held.stride(),
                held.storage_offset(),
                dtype=held.dtype,
                device=DEVICE,
            )
        self.held = held
        return self

    def __repr__(self):
        return f"OnGpu({self.held})"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError(f"can't convert {DEVICE} device type tensor to numpy")
        return self.detach().cpu().numpy()

    def __format__(self, spec):
        return format(self.detach().cpu(), spec)

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return _run(func, args, kwargs or {})


def _check(func, args, kwargs, leaves):
    kind = func.overloadpacket
    here = [x for x in leaves if isinstance(x, torch.Tensor) and not isinstance(x, OnGpu)]
    if kind in _INDEXING and isinstance(args[0], OnGpu):
        here = [x for x in here if not any(x is index for index in args[1])]
        if any(index is not None and index.dtype == torch.bool for index in args[1]):
            _wait()
    if torch.Tag.pointwise in func.tags or kind in _TAKE_CPU_SCALARS:
        written = args[0] if func._schema.is_mutable else None
        here = [x for x in here if x.ndim or x is written]
    if here and kind not in (aten.copy_, aten._to_copy, aten._foreach_copy_):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {func} got two")
    for x in leaves:
        if isinstance(x, _Generator) and x._cdata not in _generators:
            raise RuntimeError(f"Expected a '{NAME}' device type for generator but found 'cpu'")
    if kind in _PRODUCTS and not args[0].is_floating_point():
        raise RuntimeError(f"{func} is not implemented on CUDA for {args[0].dtype}")
    if kind is aten._fused_adam_:
        for alike in zip(*args[:4]):
            steps = {tuple(s for s, n in zip(x.stride(), x.shape) if n > 1) for x in alike}
            if len(steps) > 1 or len({x.dtype for x in alike}) > 1:
                raise RuntimeError("params, grads, exp_avgs, and exp_avg_sqs must have same layout")


def _run(func, args, kwargs):
    # In inference mode, operations arrive whole that autograd would have taken apart.
    if torch._C._dispatch_has_kernel_for_dispatch_key(func.name(), "CompositeImplicitAutograd"):
        return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
    leaves = tree_leaves((args, kwargs))
    _check(func, args, kwargs, leaves)
    ran[func] += 1
    leaving = kwargs.get("device") == CPU
    if (
        (leaving and func is aten._to_copy.default)
        or (func is aten.copy_.default and not isinstance(args[0], OnGpu))
        or func.overloadpacket
        in (aten._local_scalar_dense, aten.nonzero, aten._unique2, aten.equal)
    ):
        _wait()
    given = {id(getattr(x, "held", x)): x for x in leaves if isinstance(x, torch.Tensor)}

    def inward(x):
        return x.held if isinstance(x, OnGpu) else CPU if isinstance(x, torch.device) else x

    def outward(x):
        if not isinstance(x, torch.Tensor) or leaving:
            return x
        return given[id(x)] if func._schema.is_mutable and id(x) in given else OnGpu(x)

    return tree_map(outward, func(*tree_map(inward, args), **tree_map(inward, kwargs)))


_library = torch.library.Library("aten", "IMPL")
for _name in """empty.memory_format empty_strided zeros ones full scalar_tensor arange arange.start
    arange.start_step rand rand.generator randn randint randint.generator randint.low
    randint.low_generator randperm eye""".split():
    _packet, _, _overload = _name.partition(".")
    _op = getattr(getattr(aten, _packet), _overload or "default")
    _library.impl(_op, lambda *a, _op=_op, **k: _run(_op, a, k), "PrivateUse1")
_library.impl("_copy_from", lambda a, b, *_: _run(aten.copy_.default, (b, a), {}), "PrivateUse1")


def _autocast():
    header = (Path(torch.__file__).parent / "include/ATen/autocast_mode.h").read_text()
    off = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastPrivateUse1)
    is_cast = lambda x: isinstance(x, OnGpu) and x.is_floating_point() and x.dtype != torch.float64
    for policy in ("LOWER_PRECISION_FP", "FP32", "FP32_SET_OPT_DTYPE", "PROMOTE"):
        listed = re.search(rf"#define AT_FORALL_{policy}\(_\)(.*?)\n\n", header, re.S)[1]
        for name, overload in re.findall(r"_\((\w+)(?:, (\w+))?\)", listed):
            op = getattr(getattr(aten, name), overload or "default")

            def kernel(*args, op=op, policy=policy, **kwargs):
                found = {x.dtype for x in tree_leaves((args, kwargs)) if is_cast(x)}
                is_low = policy[0] == "L" or (policy == "PROMOTE" and torch.float32 not in found)
                dtype = torch.get_autocast_dtype(NAME) if is_low else torch.float32
                with torch._C._ExcludeDispatchKeyGuard(off):
                    args, kwargs = tree_map(
                        lambda x: x.to(dtype) if is_cast(x) else x, (args, kwargs)
                    )
                    return op(*args, **kwargs)

            _library.impl(op, kernel, "AutocastPrivateUse1")


_autocast()
_rest = torch.library.Library("_", "IMPL")
_rest.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
torch.Generator = Generator
torch.empty = lambda *size, pin_memory=False, **options: _empty(*size, **options)

_get_code = importlib.machinery.SourceFileLoader.get_code


def _as_fgpu(loader, name):
    if name.partition(".")[0] != "sc2agents":
        return _get_code(loader, name)
    return compile(loader.get_source(name).replace("cuda", NAME), loader.path, "exec")


importlib.machinery.SourceFileLoader.get_code = _as_fgpu
