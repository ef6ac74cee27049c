// The mlirops dialect. docs/dialect.md gives each op's meaning and its optional attributes.
// IRDL cannot relate ranks or shapes, so the pass mlirops-verify checks those.
irdl.dialect @mlirops {
  // IRDL gives all the values of a variadic group one type, so a scan of several
  // arrays takes and returns them as a builtin tuple.
  irdl.operation @scan {
    %input = irdl.any
    %scanned = irdl.any
    %totals = irdl.any
    %integer = irdl.base "#builtin.integer"
    %combiner = irdl.region with size 1
    irdl.operands(input: %input)
    irdl.results(scanned: %scanned, totals: optional %totals)
    irdl.attributes {"axis" = %integer}
    irdl.regions(combiner: %combiner)
  }

  irdl.operation @searchsorted {
    %table = irdl.base "!builtin.tensor"
    %keys = irdl.base "!builtin.tensor"
    %sorter = irdl.base "!builtin.tensor"
    %positions = irdl.base "!builtin.tensor"
    irdl.operands(table: %table, keys: %keys, sorter: optional %sorter)
    irdl.results(positions: %positions)
  }

  irdl.operation @require {
    %truth = irdl.is i1
    %size = irdl.is index
    %string = irdl.base "#builtin.string"
    %array = irdl.base "#builtin.array"
    irdl.operands(condition: %truth, details: variadic %size)
    irdl.attributes {"error" = %string, "message" = %array}
  }
}
