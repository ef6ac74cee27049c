// REQUIRES: avx512
// RUN: mlirops-opt %s --mlirops-shuffle-scans | FileCheck %s

// A full register is blended by masks and permuted whole, by patterns that LLVM cannot see.
// CHECK:     llvm.inline_asm
// CHECK-DAG: arith.select {{.*}} : vector<16xi1>, vector<16xf32>
// CHECK-DAG: llvm.call_intrinsic "llvm.x86.avx512.permvar.si.512"
#all = affine_map<(o, a) -> (o, a)>
#row = affine_map<(o, a) -> (o)>
func.func @tile(%x: memref<1x16xf32>, %y: memref<1x16xf32>, %carry: memref<1xf32>) {
  linalg.generic {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<1x16xf32>) outs(%y, %carry : memref<1x16xf32>, memref<1xf32>)
      attrs = {mlirops.scan = "inclusive", mlirops.shuffle} {
  ^bb0(%next: f32, %old: f32, %so_far: f32):
    %both = func.call @combine(%so_far, %next) : (f32, f32) -> f32
    linalg.yield %both, %both : f32, f32
  }
  return
}
func.func private @combine(%a: f32, %b: f32) -> f32 {
  %y = arith.addf %a, %b : f32
  return %y : f32
}
