// RUN: mlirops-opt %s %{errors}
// A check must be one that the caller can turn into an exception.

func.func @unknown_error(%ok: i1) {
  // expected-error @below {{'error' is "key"; expected "value" or "index" or "memory"}}
  "mlirops.require"(%ok) {error = "key", message = [""]} : (i1) -> ()
  return
}

// -----

func.func @too_many_details(%ok: i1, %n: index) {
  // expected-error @below {{has 5 details; at most 4 fit}}
  "mlirops.require"(%ok, %n, %n, %n, %n, %n) {error = "value", message = []} : (i1, index, index, index, index, index) -> ()
  return
}

// -----

func.func @too_few_strings(%ok: i1, %n: index) {
  // expected-error @below {{'message' must hold 2 strings}}
  "mlirops.require"(%ok, %n) {error = "value", message = ["n is "]} : (i1, index) -> ()
  return
}

// -----

func.func @not_strings(%ok: i1) {
  // expected-error @below {{'message' must hold 1 strings}}
  "mlirops.require"(%ok) {error = "value", message = [1]} : (i1) -> ()
  return
}

// -----

// Only the presence of the flag counts, so a value would mislead.
func.func @unsigned_with_a_value(%ok: i1) {
  // expected-error @below {{'unsigned' is false; expected a flag without a value}}
  "mlirops.require"(%ok) {error = "value", message = [""], unsigned = false} : (i1) -> ()
  return
}
