// RUN: mlirops-opt %s --mlirops-gpu-to-nvvm %{errors} | FileCheck %s

// What threads do together becomes NVVM. Shared memory is aligned for wide loads.
// CHECK:       llvm.mlir.global {{.*}}addr_space = 3{{.*}}alignment = 16
// CHECK-LABEL: llvm.func @together
// CHECK-SAME:    nvvm.kernel
// CHECK:       nvvm.read.ptx.sreg.tid.x
// CHECK:       nvvm.shfl.sync idx
// CHECK:       llvm.store {{.*}} !llvm.ptr<3>
// CHECK:       nvvm.barrier
gpu.module @kernels {
  gpu.func @together(%x: i32, %lane: i32) workgroup(%shared : memref<32xi32, #gpu.address_space<workgroup>>) kernel {
    %thread = gpu.thread_id x
    %width = arith.constant 32 : i32
    %y, %valid = gpu.shuffle idx %x, %lane, %width : i32
    memref.store %y, %shared[%thread] : memref<32xi32, #gpu.address_space<workgroup>>
    gpu.barrier
    gpu.return
  }
}

// -----

// Upstream would call libdevice, which the driver does not have.
// CHECK-NOT:   __nv_
// CHECK-LABEL: llvm.func @root
// CHECK:       llvm.call_intrinsic "llvm.sqrt"
gpu.module @kernels {
  gpu.func @root(%x: f32) -> f32 {
    %y = math.sqrt %x : f32
    gpu.return %y : f32
  }
}

// -----

gpu.module @kernels {
  gpu.func @no_formula(%x: f32) -> f32 {
    // expected-error @below {{is not supported on a GPU}}
    %y = math.erf %x : f32
    gpu.return %y : f32
  }
}

// -----

gpu.module @kernels {
  gpu.func @too_wide(%x: f64) -> f64 {
    // expected-error @below {{has no floats beyond 64 bits}}
    %wide = arith.extf %x : f64 to f128
    %y = arith.truncf %wide : f128 to f64
    gpu.return %y : f64
  }
}
