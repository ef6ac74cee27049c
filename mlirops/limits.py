"""How large a program may be. Beyond these, compiling would take many minutes or overflow."""

# Of the IR, where a function counts once for each call of it.
MAX_OPS = 50_000
MAX_DIALECT_OPS = 256
MAX_COMBINER_OPS = 4096
MAX_SCAN_ARRAYS = 32
MAX_CONSTANT_BYTES = 256 << 20

# MLIR's parser and printer recurse once for each open bracket, and mlirops for each tuple.
MAX_NESTING = 256

# A traced loop stops here, and not after it has filled the memory.
MAX_TRACED_STEPS = 20_000

# A jitted function has a program for each way through its `if`s. One line may test only so many
# traced values in a call, and to learn one that the program computes takes a compilation.
MAX_PATHS = 32
MAX_CONDITIONS_ON_SIZES = 32
MAX_CONDITIONS_ON_VALUES = 8
MAX_RUNS_WHILE_TRACING = 32

# LLVM splits a vector into the machine's, and unrolls what works on it.
MAX_LANES = 1024

# A search reads a table that is a view in place if it has more elements than this for each key.
ELEMENTS_PER_KEY_IN_PLACE = 64
