"""The table of passes, the stages of the pipeline, and the driver that runs pipeline text."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mlir import ir

from mlirops import abi
from mlirops.dialect import runnable
from mlirops.emit import rewrite
from mlirops.emit.context import error_at, run_upstream, upstream_errors
from mlirops.errors import CompileError, Diagnostic, Error
from mlirops.passes import (
    bfloat16,
    bufferize,
    c_interface,
    copies,
    expand,
    expand_math,
    flip_transfers,
    fuse,
    lifetimes,
    outline,
    reshapes,
    schedule,
    shuffle_scans,
    signed_strides,
    streaming,
    sum_lanes,
    to_llvm,
    variants,
    vector_maps,
)
from mlirops.passes.cuda import (
    accesses,
    forms,
    host,
    kernels,
    launches,
    memory,
    numbers,
    recipes,
    scans,
    sums,
)
from mlirops.passes.cuda import variants as gpu_variants

PASSES: dict[str, Callable[[ir.Module], None]] = {
    "mlirops-verify": expand.verify,
    "mlirops-fuse": fuse.fuse,
    "mlirops-expand": expand.expand,
    "mlirops-specialize": variants.specialize,
    "mlirops-schedule": schedule.attach_default,
    "mlirops-apply-schedule": schedule.apply,
    "mlirops-bufferize": bufferize.bufferize,
    "mlirops-shuffle-scans": shuffle_scans.shuffle_scans,
    "mlirops-sum-lanes": sum_lanes.sum_in_lanes,
    "mlirops-vectorize-maps": vector_maps.vectorize_maps,
    "mlirops-flip-transfers": flip_transfers.flip_transfers,
    "mlirops-stream": streaming.stream,
    "mlirops-expand-math": expand_math.expand_math,
    "mlirops-outline-kernels": outline.outline_kernels,
    "mlirops-plan-buffers": lifetimes.plan_buffers,
    "mlirops-c-interface": c_interface.add_c_interface,
    "mlirops-lower-copies": copies.lower_copies,
    "mlirops-lower-reshapes": reshapes.lower_reshapes,
    "mlirops-lower-signed-strides": signed_strides.lower_signed_strides,
    "mlirops-lower-bfloat16": bfloat16.lower_bfloat16,
    "mlirops-seal-kernels": to_llvm.seal_kernels,
    "mlirops-lower-require": to_llvm.lower_require,
    "mlirops-gpu-expand": forms.expand,
    "mlirops-gpu-specialize": gpu_variants.specialize,
    "mlirops-gpu-schedule": recipes.attach_default,
    "mlirops-gpu-sink-numbers": numbers.sink_numbers,
    "mlirops-gpu-scans": scans.cooperate,
    "mlirops-gpu-sums": sums.sum_by_warps,
    "mlirops-gpu-widen": accesses.widen,
    "mlirops-gpu-plan-buffers": memory.plan_buffers,
    "mlirops-gpu-launches": launches.make_launches,
    "mlirops-gpu-outline": kernels.outline,
    "mlirops-gpu-c-interface": host.add_c_interface,
    "mlirops-gpu-expand-libm": expand_math.expand_libm,
    "mlirops-gpu-to-nvvm": kernels.to_nvvm,
}

_VIEWS_TO_ARITHMETIC = [
    "mlirops-lower-reshapes",
    "fold-memref-alias-ops",
    "convert-vector-to-scf{full-unroll}",
    "mlirops-lower-signed-strides",
    "expand-strided-metadata",
    "lower-affine",
    "canonicalize",
    "cse",
]
_HOST_TO_LLVM = [
    "convert-math-to-llvm",
    "convert-math-to-libm",
    "convert-to-llvm",
    "reconcile-unrealized-casts",
]

# Each stage is named for what the IR is after its passes.
CPU_STAGES: dict[str, list[str]] = {
    "mlirops": ["mlirops-verify"],
    "fused": ["mlirops-fuse"],
    "linalg": ["mlirops-expand"],
    "variants": ["mlirops-specialize"],
    "schedule": ["mlirops-schedule"],
    "tiled": ["mlirops-apply-schedule"],
    "buffers": ["mlirops-bufferize"],
    "vectors": [
        "mlirops-shuffle-scans",
        "mlirops-sum-lanes",
        "mlirops-vectorize-maps",
        "mlirops-flip-transfers",
        "mlirops-stream",
    ],
    "kernels": ["mlirops-outline-kernels", "mlirops-plan-buffers"],
    "host": ["mlirops-c-interface"],
    "llvm": [
        "scf-forall-to-for",
        "mlirops-lower-copies",
        "convert-linalg-to-loops",
        "mlirops-expand-math",
        "func.func(lower-vector-mask)",
        *_VIEWS_TO_ARITHMETIC,
        "mlirops-seal-kernels",
        "mlirops-lower-require",
        "mlirops-lower-bfloat16",
        "arith-expand",
        "convert-complex-to-standard",
        "convert-vector-to-llvm",
        *_HOST_TO_LLVM,
    ],
}

CUDA_STAGES: dict[str, list[str]] = {
    "mlirops": ["mlirops-verify"],
    "fused": ["mlirops-fuse"],
    "linalg": ["mlirops-gpu-expand"],
    "variants": ["mlirops-gpu-specialize"],
    "schedule": ["mlirops-gpu-schedule"],
    "tiled": ["mlirops-apply-schedule", "mlirops-gpu-sink-numbers"],
    "buffers": ["mlirops-bufferize"],
    "warps": [
        "mlirops-gpu-scans",
        "mlirops-gpu-sums",
        "mlirops-flip-transfers",
        "mlirops-gpu-widen",
    ],
    "gpu": ["mlirops-gpu-plan-buffers", "mlirops-gpu-launches", "mlirops-gpu-outline"],
    "host": ["mlirops-gpu-c-interface"],
    "nvvm": [
        "scf-forall-to-for",
        "convert-complex-to-standard",
        "mlirops-gpu-expand-libm",
        "mlirops-expand-math",
        *_VIEWS_TO_ARITHMETIC,
        "mlirops-lower-require",
        "mlirops-lower-bfloat16",
        "arith-expand",
        "convert-vector-to-llvm",
        "mlirops-gpu-to-nvvm",
    ],
    "llvm": [
        # The driver compiles PTX for this chip and any later one.
        "nvvm-attach-target{chip=sm_75 features=+ptx70 O=3}",
        "gpu-module-to-binary{format=isa}",
        *_HOST_TO_LLVM,
    ],
}

STAGES = {"cpu": CPU_STAGES, "cuda": CUDA_STAGES}
PIPELINES = {
    name: [each for stage in stages.values() for each in stage]
    for name, stages in {"mlirops-to-llvm": CPU_STAGES, "mlirops-to-nvvm": CUDA_STAGES}.items()
}

_ON_BUFFERS = [*CPU_STAGES["kernels"], *CPU_STAGES["host"]]
_ON_BUFFERS += [*CUDA_STAGES["gpu"], *CUDA_STAGES["host"]]
_ANCHOR = "builtin.module("


def _bad_pipeline(message: str) -> CompileError:
    return CompileError([Diagnostic("pipeline", 0, 0, message)])


def split(text: str) -> Iterator[str]:
    """The top-level items of `builtin.module(a,b{c},func.func(d,e))`."""
    text = text.strip()
    if not (text.startswith(_ANCHOR) and text.endswith(")")):
        raise _bad_pipeline(f"expected 'builtin.module(...)', but got {text!r}")
    inner, depth, start = text[len(_ANCHOR) : -1] + ",", 0, 0
    for at, character in enumerate(inner):
        depth += (character in "({") - (character in ")}")
        if character == "," and depth == 0:
            if item := inner[start:at].strip():
                yield item
            start = at + 1
    if start != len(inner):
        raise _bad_pipeline(f"unbalanced brackets in {text!r}")


def until_scheduled(passes: list[str]) -> list[str]:
    """`passes`, or else the CPU pipeline, up to the one that attaches a schedule."""
    named = [each for name in passes or ["mlirops-to-llvm"] for each in PIPELINES.get(name, [name])]
    for count, name in enumerate(named, 1):
        if [name] in (stages["schedule"] for stages in STAGES.values()):
            return named[:count]
    raise _bad_pipeline("no pass makes a schedule; expected mlirops-schedule or a whole pipeline")


def _check_order(module: ir.Module, name: str) -> None:
    if name not in _ON_BUFFERS:
        return
    runnable.verify_calls(module)
    for op in rewrite.walk(module):
        if any(isinstance(v.type, ir.RankedTensorType) for v in [*op.operands, *op.results]):
            raise error_at(op, f"works on tensors; run mlirops-bufferize before {name}")
        if str(rewrite.attribute(op, "sym_name")).startswith(abi.ENTRY_PREFIX):
            raise error_at(op, f"has the C interface already, so it is too late for {name}")


def _run_own(module: ir.Module, name: str) -> None:
    """Hand-written IR can carry the marks of a form that it does not have."""
    try:
        with upstream_errors():
            PASSES[name](module)
    except Error:
        raise
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        problem = f"is not in the form that {name} expects: {error}"
        raise error_at(module.operation, problem) from error


def run(
    module: ir.Module, passes: list[str], after_each: Callable[[str], None] | None = None
) -> None:
    """Runs passes, ours and upstream's.

    With `after_each`, it checks their order, and after each verifies the IR and calls that.
    """
    for name in passes:
        if name in PIPELINES:
            run(module, PIPELINES[name], after_each)
            continue
        if after_each:
            _check_order(module, name)
        if name in PASSES:
            _run_own(module, name)
        elif "mlirops-" in name:
            raise _bad_pipeline(
                f"unknown pass {name!r}; mlirops passes take no options and cannot be nested"
            )
        else:
            run_upstream(module.operation, name)
        if after_each:
            with upstream_errors():
                module.operation.verify()
            after_each(name)
