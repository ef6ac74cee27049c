// RUN: mlirops-opt %s %{to-tiled} --mlirops-bufferize --mlirops-outline-kernels \
// RUN:   --mlirops-plan-buffers -o %t
// RUN: FileCheck %s < %t
// RUN: mlirops-opt %t --mlirops-c-interface | mlirops-opt --mlirops-to-llvm \
// RUN:   | FileCheck %s --check-prefix=LLVM

// Equal ops share a function, whose results its callers allocate.
// CHECK-LABEL: func.func @twice
// CHECK:       %[[FIRST:.+]] = memref.alloc(
// CHECK:       call @gather_nd({{.*}}%[[FIRST]])
// CHECK:       %[[SECOND:.+]] = memref.alloc({{.*}}mlirops.result = 0
// CHECK:       call @gather_nd({{.*}}%[[SECOND]])
// CHECK:       memref.dealloc %[[FIRST]]
// CHECK:       func.func private @gather_nd({{.*}}mlirops.subroutine

// A caller ends with the subroutine's status, unless that is 0.
// LLVM-LABEL: llvm.func @_mlir_twice
// LLVM:       %[[STATUS:.+]] = llvm.call @gather_nd(
// LLVM:       llvm.icmp "eq" %[[STATUS]]
// LLVM-NEXT:  llvm.cond_br {{.*}}%[[STATUS]]
!array = tensor<?xf32>
func.func @twice(%x: !array, %at: tensor<1x?xi64>) -> !array {
  %y = "mlirops.gather_nd"(%x, %at) {index_rank = 1} : (!array, tensor<1x?xi64>) -> !array
  %z = "mlirops.gather_nd"(%y, %at) {index_rank = 1} : (!array, tensor<1x?xi64>) -> !array
  return %z : !array
}
