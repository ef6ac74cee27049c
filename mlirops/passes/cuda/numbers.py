"""Single numbers that fused work reads. If the host read them, it would wait for the device."""

from __future__ import annotations

from mlir import ir

from mlirops.emit import rewrite

_KERNELS_TO_BE = "linalg.generic", "scf.forall"


def sink_numbers(module: ir.Module) -> None:
    """Moves the read of a 0-d tensor into each loop that uses it."""
    for read in rewrite.find(module, "tensor.extract"):
        if len(read.operands) > 1:
            continue
        for user in dict.fromkeys(rewrite.users(read.result)):
            loops = [op for op in rewrite.ancestors(user) if op.name in _KERNELS_TO_BE]
            if loops and loops[-1] not in list(rewrite.ancestors(read)):
                with ir.InsertionPoint.at_block_begin(rewrite.body(loops[-1])):
                    rewrite.substitute([user], {read.result: read.clone().result})
        rewrite.erase_unused([read])
