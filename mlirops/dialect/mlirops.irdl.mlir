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

  irdl.operation @gather_nd {
    %data = irdl.base "!builtin.tensor"
    %indices = irdl.base "!builtin.tensor"
    %fill = irdl.base "!builtin.tensor"
    %gathered = irdl.base "!builtin.tensor"
    %integer = irdl.base "#builtin.integer"
    irdl.operands(data: %data, indices: %indices, fill: optional %fill)
    irdl.results(gathered: %gathered)
    irdl.attributes {"index_rank" = %integer}
  }

  irdl.operation @scatter_nd {
    %data = irdl.base "!builtin.tensor"
    %indices = irdl.base "!builtin.tensor"
    %updates = irdl.base "!builtin.tensor"
    %integer = irdl.base "#builtin.integer"
    %combiner = irdl.region with size 1
    irdl.operands(data: %data, indices: %indices, updates: %updates)
    irdl.results(updated: %data)
    irdl.attributes {"index_rank" = %integer}
    irdl.regions(combiner: %combiner)
  }

  irdl.operation @collapse_sum {
    %input = irdl.base "!builtin.tensor"
    %size = irdl.is index
    %sums = irdl.base "!builtin.tensor"
    irdl.operands(input: %input, dynamic_sizes: variadic %size)
    irdl.results(sums: %sums)
  }

  irdl.operation @argwhere {
    %input = irdl.base "!builtin.tensor"
    %places = irdl.base "!builtin.tensor"
    irdl.operands(input: %input)
    irdl.results(places: variadic %places)
  }

  irdl.operation @compress {
    %mask = irdl.base "!builtin.tensor"
    %input = irdl.base "!builtin.tensor"
    %kept = irdl.base "!builtin.tensor"
    %integer = irdl.base "#builtin.integer"
    irdl.operands(mask: %mask, input: %input)
    irdl.results(kept: %kept)
    irdl.attributes {"axis" = %integer}
  }

  irdl.operation @get_valid_counts {
    %boxes = irdl.base "!builtin.tensor"
    %threshold = irdl.base "!builtin.tensor"
    %counts = irdl.base "!builtin.tensor"
    %indices = irdl.base "!builtin.tensor"
    %id = irdl.base "#builtin.integer"
    %score = irdl.base "#builtin.integer"
    irdl.operands(boxes: %boxes, threshold: %threshold)
    irdl.results(counts: %counts, kept: %boxes, indices: %indices)
    irdl.attributes {"id_index" = %id, "score_index" = %score}
  }

  irdl.operation @repeat {
    %values = irdl.base "!builtin.tensor"
    %ends = irdl.base "!builtin.tensor"
    %length = irdl.is index
    %runs = irdl.base "!builtin.tensor"
    irdl.operands(values: %values, ends: %ends, length: %length)
    irdl.results(runs: %runs)
  }

  irdl.operation @interp {
    %keys = irdl.base "!builtin.tensor"
    %xp = irdl.base "!builtin.tensor"
    %fp = irdl.base "!builtin.tensor"
    %end = irdl.base "!builtin.tensor"
    %values = irdl.base "!builtin.tensor"
    irdl.operands(keys: %keys, xp: %xp, fp: %fp, left: %end, right: %end)
    irdl.results(values: %values)
  }

  irdl.operation @sort {
    %input = irdl.base "!builtin.tensor"
    %order = irdl.base "!builtin.tensor"
    %integer = irdl.base "#builtin.integer"
    irdl.operands(input: %input)
    irdl.results(sorted: %input, order: optional %order)
    irdl.attributes {"axis" = %integer}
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
