// RUN: mlirops-opt %s --split-input-file --mlirops-lower-require --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=mlirops.require

// A check that fails stores its details and returns its number in the module's list.
// CHECK:       mlirops.failures = {{\[}}["value", ["first"]], ["index", ["at ", ""]]]
// CHECK:       cf.cond_br %arg1, ^{{.+}}, ^[[FIRST:.+]]
// CHECK:       cf.cond_br %arg2, ^{{.+}}, ^[[SECOND:.+]]
// CHECK:       ^[[FIRST]]:
// CHECK:         return %c1_i64
// CHECK:       ^[[SECOND]]:
// CHECK:         llvm.store
// CHECK:         return %c2_i64
func.func @_mlir_main(%call: i64, %p: i1, %q: i1, %n: index) -> i64 {
  "mlirops.require"(%p) {error = "value", message = ["first"]} : (i1) -> ()
  "mlirops.require"(%q, %n) {error = "index", message = ["at ", ""]} : (i1, index) -> ()
  %y = arith.constant 0 : i64
  return %y : i64
}

// -----

func.func @too_early(%ok: i1) {
  // expected-error @below {{must be in a host function that has the C interface}}
  "mlirops.require"(%ok) {error = "value", message = ["no"]} : (i1) -> ()
  return
}

// -----

// The list says which checks have unsigned details.
// CHECK:       mlirops.failures = {{\[}}["index", ["at ", ""], "unsigned"]]
func.func @_mlir_main(%call: i64, %ok: i1, %n: index) -> i64 {
  "mlirops.require"(%ok, %n) {error = "index", message = ["at ", ""], unsigned} : (i1, index) -> ()
  %y = arith.constant 0 : i64
  return %y : i64
}
