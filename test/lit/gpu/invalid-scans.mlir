// RUN: mlirops-opt %s --mlirops-gpu-scans %{errors}

// A carry that comes from elsewhere makes this a tile of a scan.
#all = affine_map<(o, a) -> (o, a)>
#row = affine_map<(o, a) -> (o)>
func.func @tile(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %carry: memref<?xf32>) {
  // expected-error @below {{cannot be shared: expected a whole scan of buffers}}
  linalg.generic {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<?x?xf32>) outs(%y, %carry : memref<?x?xf32>, memref<?xf32>)
      attrs = {mlirops.scan = "inclusive", mlirops.chain_scan = 1} {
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

// -----

#all = affine_map<(o, a) -> (o, a)>
#row = affine_map<(o, a) -> (o)>
func.func @no_loads(%x: memref<?x?xf32>, %y: memref<?x?xf32>, %carry: memref<?xf32>, %seed: f32) {
  linalg.fill ins(%seed : f32) outs(%carry : memref<?xf32>)
  // expected-error-re @below {{1 to {{[0-9]+}} loads}}
  linalg.generic {indexing_maps = [#all, #all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<?x?xf32>) outs(%y, %carry : memref<?x?xf32>, memref<?xf32>)
      attrs = {mlirops.scan = "inclusive", mlirops.warp_scan = 0} {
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
