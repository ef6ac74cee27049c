// Callbacks for mlirOperationWalk. A query is the Python tuple (wanted, capsule's name, found).

llvm.func @mlirOperationGetName(!llvm.ptr) -> !llvm.ptr
llvm.func @mlirIdentifierStr(!llvm.ptr) -> !llvm.struct<(ptr, i64)>
llvm.func @mlirOperationGetAttributeByName(!llvm.ptr, !llvm.ptr, i64) -> !llvm.ptr
llvm.func @PyBytes_AsString(!llvm.ptr) -> !llvm.ptr
llvm.func @PyBytes_Size(!llvm.ptr) -> i64
llvm.func @PyCapsule_New(!llvm.ptr, !llvm.ptr, !llvm.ptr) -> !llvm.ptr
llvm.func @PyList_Append(!llvm.ptr, !llvm.ptr) -> i32
llvm.func @PySequence_Contains(!llvm.ptr, !llvm.ptr) -> i32
llvm.func @PyTuple_GetItem(!llvm.ptr, i64) -> !llvm.ptr
llvm.func @PyUnicode_FromStringAndSize(!llvm.ptr, i64) -> !llvm.ptr
llvm.func @Py_DecRef(!llvm.ptr)

// Appends the op if `matches` is 1. Returns 1, which ends the walk, if Python has raised.
llvm.func internal @collect(%op: !llvm.ptr, %query: !llvm.ptr, %matches: i32) -> i32 {
  %advance = llvm.mlir.constant(0 : i32) : i32
  %interrupt = llvm.mlir.constant(1 : i32) : i32
  %null = llvm.mlir.zero : !llvm.ptr
  llvm.switch %matches : i32, ^done(%interrupt : i32) [0: ^done(%advance : i32), 1: ^wrap]
^wrap:
  %one = llvm.mlir.constant(1) : i64
  %label = llvm.call @PyTuple_GetItem(%query, %one) : (!llvm.ptr, i64) -> !llvm.ptr
  %text = llvm.call @PyBytes_AsString(%label) : (!llvm.ptr) -> !llvm.ptr
  %capsule = llvm.call @PyCapsule_New(%op, %text, %null) : (!llvm.ptr, !llvm.ptr, !llvm.ptr) -> !llvm.ptr
  %failed = llvm.icmp "eq" %capsule, %null : !llvm.ptr
  llvm.cond_br %failed, ^done(%interrupt : i32), ^append
^append:
  %two = llvm.mlir.constant(2) : i64
  %found = llvm.call @PyTuple_GetItem(%query, %two) : (!llvm.ptr, i64) -> !llvm.ptr
  %status = llvm.call @PyList_Append(%found, %capsule) : (!llvm.ptr, !llvm.ptr) -> i32
  llvm.call @Py_DecRef(%capsule) : (!llvm.ptr) -> ()
  %raised = llvm.and %status, %interrupt : i32
  llvm.br ^done(%raised : i32)
^done(%result: i32):
  llvm.return %result : i32
}

// `wanted` is a container of names.
llvm.func @_mlir_by_name(%op: !llvm.ptr, %query: !llvm.ptr) -> i32 {
  %zero = llvm.mlir.constant(0) : i64
  %null = llvm.mlir.zero : !llvm.ptr
  %error = llvm.mlir.constant(-1 : i32) : i32
  %identifier = llvm.call @mlirOperationGetName(%op) : (!llvm.ptr) -> !llvm.ptr
  %string = llvm.call @mlirIdentifierStr(%identifier) : (!llvm.ptr) -> !llvm.struct<(ptr, i64)>
  %data = llvm.extractvalue %string[0] : !llvm.struct<(ptr, i64)>
  %size = llvm.extractvalue %string[1] : !llvm.struct<(ptr, i64)>
  %name = llvm.call @PyUnicode_FromStringAndSize(%data, %size) : (!llvm.ptr, i64) -> !llvm.ptr
  %failed = llvm.icmp "eq" %name, %null : !llvm.ptr
  llvm.cond_br %failed, ^decided(%error : i32), ^look_up
^look_up:
  %wanted = llvm.call @PyTuple_GetItem(%query, %zero) : (!llvm.ptr, i64) -> !llvm.ptr
  %is_in = llvm.call @PySequence_Contains(%wanted, %name) : (!llvm.ptr, !llvm.ptr) -> i32
  llvm.call @Py_DecRef(%name) : (!llvm.ptr) -> ()
  llvm.br ^decided(%is_in : i32)
^decided(%matches: i32):
  %result = llvm.call @collect(%op, %query, %matches) : (!llvm.ptr, !llvm.ptr, i32) -> i32
  llvm.return %result : i32
}

// `wanted` is the name of an attribute, as bytes.
llvm.func @_mlir_by_attribute(%op: !llvm.ptr, %query: !llvm.ptr) -> i32 {
  %zero = llvm.mlir.constant(0) : i64
  %null = llvm.mlir.zero : !llvm.ptr
  %wanted = llvm.call @PyTuple_GetItem(%query, %zero) : (!llvm.ptr, i64) -> !llvm.ptr
  %data = llvm.call @PyBytes_AsString(%wanted) : (!llvm.ptr) -> !llvm.ptr
  %size = llvm.call @PyBytes_Size(%wanted) : (!llvm.ptr) -> i64
  %attribute = llvm.call @mlirOperationGetAttributeByName(%op, %data, %size) : (!llvm.ptr, !llvm.ptr, i64) -> !llvm.ptr
  %has_it = llvm.icmp "ne" %attribute, %null : !llvm.ptr
  %matches = llvm.zext %has_it : i1 to i32
  %result = llvm.call @collect(%op, %query, %matches) : (!llvm.ptr, !llvm.ptr, i32) -> i32
  llvm.return %result : i32
}
