"""Sets every limit that a program can meet. `docs/reference/limits.md` states them for users."""

INT_BITS = 63
LARGEST_INT = 2 ** (INT_BITS - 1) - 1
SMALLEST_INT = -LARGEST_INT - 1

NESTING = 200
OPERANDS = 10_000
MACRO_DEPTH = 500
SHALLOW_MACROS = 10
DEEP_MACRO_USES = 10_000  # inside more than SHALLOW_MACROS others, where a macro that doubles makes most
MACRO_OUTPUT = 500_000
TYPE_SIZE = 10_000
TYPE_DEPTH = 500
FORWARD_CHAIN = 10_000
MATCH_WORK = 2_000_000
INSTANCES = 1_000
IMPORT_DEPTH = 100
REPORTED_ERRORS = 50

HEAP_WORDS = 1 << 27
LONGEST_LIST = (1 << 25) - 1
STACK_WORDS = 1 << 26
FRAME_REGISTERS = 1 << 18
GLOBAL_SLOTS = 1 << 20
CODE_UNITS = 1 << 26
KEY_DEPTH = 1_000

POPULATION = 5_000_000
BLOCK_INSTANCES = 20_000
PROGRAM_DEPTH = 60
PROGRAM_SIZE = 1024
CANDIDATE_WORDS = 1 << 23
DEFAULT_STEP_LIMIT = 10_000_000  # the most that a candidate gets without asking
FOR_ALL_STEPS = 100_000_000  # for one input of a `for-all`
FOR_ALL_INPUTS = 1_000  # unless `stlisp test` is given another count
FOR_ALL_DEPTH = 50  # of those that run inside each other, since each takes some of the C stack
FITNESS_STEPS = 20_000_000  # for one evaluation of a score, or a hundred step limits if that is more
WORKERS = 1024
FORMULA_RESULTS = 8  # floats of one result, which get a formula each
