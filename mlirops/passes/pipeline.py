"""The table of passes, and the stages of the pipeline for each target."""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from mlirops.passes.common import (
    bfloat16,
    bufferize,
    c_interface,
    copies,
    expand,
    expand_math,
    extremes,
    flip_transfers,
    fuse,
    lifetimes,
    reshapes,
    schedule,
    signed_strides,
    to_linalg,
    to_llvm,
)
from mlirops.passes.cpu import (
    default_schedule,
    masked_stores,
    outline,
    overrun_rows,
    specialize,
    streaming,
    vector_maps,
)
from mlirops.passes.cpu.scan import shuffles
from mlirops.passes.cpu.sums import sum_lanes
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
    "mlirops-to-linalg": to_linalg.to_linalg,
    "mlirops-verify": expand.verify,
    "mlirops-fuse": fuse.fuse,
    "mlirops-expand": expand.expand,
    "mlirops-specialize": specialize.specialize,
    "mlirops-schedule": default_schedule.attach_default,
    "mlirops-apply-schedule": schedule.apply,
    "mlirops-bufferize": bufferize.bufferize,
    "mlirops-shuffle-scans": shuffles.shuffle_scans,
    "mlirops-sum-lanes": sum_lanes.sum_in_lanes,
    "mlirops-vectorize-maps": vector_maps.vectorize_maps,
    "mlirops-flip-transfers": flip_transfers.flip_transfers,
    "mlirops-stream": streaming.stream,
    "mlirops-overrun-rows": overrun_rows.overrun_rows,
    "mlirops-expand-math": expand_math.expand_math,
    "mlirops-outline-kernels": outline.outline_kernels,
    "mlirops-track-extremes": extremes.track_extremes,
    "mlirops-plan-buffers": lifetimes.plan_buffers,
    "mlirops-c-interface": c_interface.add_c_interface,
    "mlirops-lower-copies": copies.lower_copies,
    "mlirops-split-masked-stores": masked_stores.split_masked_stores,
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
        "mlirops-overrun-rows",
    ],
    "kernels": ["mlirops-outline-kernels", "mlirops-track-extremes", "mlirops-plan-buffers"],
    "host": ["mlirops-c-interface"],
    "llvm": [
        "scf-forall-to-for",
        "mlirops-lower-copies",
        "convert-linalg-to-loops",
        "mlirops-expand-math",
        "func.func(lower-vector-mask)",
        "mlirops-split-masked-stores",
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
