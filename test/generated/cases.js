// What a generated case is made of. Each is plain data, so that a failing one can be printed and shrunk.
import fc from "fast-check";

const oneOf = (...choices) => fc.constantFrom(...choices);
const upTo = (max, min = 1) => fc.integer({ min, max });

const row = fc.record({
  /** How far its id is from the last one. */
  gap: oneOf(1, 1, 1, 1, 2, 50),
  n: upTo(9, 0),
  note: oneOf(null, "plain", 'O\'Neil; "x", é', "1.785", "007", "two\nlines"),
  /** In thousandths. */
  price: oneOf(1500, 1785, 1_785_000, 250, 12_345_678),
  bad: fc.integer({ min: 0, max: 14 }).map((roll) => roll === 14),
});

const table = fc.record({
  key: oneOf("integer", "text", "tied"),
  gapless: fc.boolean(),
  rows: fc.array(row, { maxLength: 30, size: "max" }),
});

const where = oneOf(undefined, "N > 3", "N % 2 = 0", "Note IS NULL", "N > @least");
const fromTable = oneOf("table", "query", "changes");

const rule = oneOf("NO ACTION", "CASCADE", "SET NULL");

/** A change to the tables of `family.js`. Its SQL may read them, their views and their computed column. */
const change = fc.record({
  kind: oneOf("change"),
  change: oneOf("update", "update", "purge", "purge", "purge", "copy", "upsert"),
  schema: fc.record({
    up: fc.option(rule, { freq: 2 }),
    kids: rule,
    toys: rule,
    circle: oneOf(false, false, true),
    trigger: oneOf(null, null, "stamp", "log"),
    picks: fc.array(upTo(30, 0), { minLength: 7, maxLength: 7 }),
  }),
  where: oneOf(
    ...[
      "1 = 1",
      "N > 3",
      "Twice < 9",
      "Id IN (2, 3, 54)",
      "Id > 4 AND Id <= 60 AND N < 8",
      "Note IS NULL",
      "Up IS NULL",
    ],
    "N < (SELECT Highest FROM $Most)",
    "Id IN (SELECT Above FROM $Busy)",
    "Id > (SELECT COALESCE(MAX(Id), 0) FROM $OldParents)",
    "(SELECT COUNT(*) FROM $Parents other WHERE other.Id < $Parents.Id) < 6",
    "EXISTS (SELECT 1 FROM $Parents other WHERE other.Twice = $Parents.Twice AND other.Id < $Parents.Id)",
    "(SELECT COUNT(*) FROM $Kids WHERE Above < $Parents.Id) < 5",
    "(SELECT COUNT(*) FROM $Log) + (SELECT SUM(Touched) FROM $Parents) < 3",
  ),
  set: oneOf(
    ["N", "N + 1"],
    ["N", "Twice + 1"],
    ["N", "N + (SELECT Highest FROM $Most)"],
    ["N", "(SELECT SUM(other.N) FROM $Parents other WHERE other.Id <= $Parents.Id)"],
    ["Note", "NULL"],
    ["Note", "''"],
    ["Price", "Price * 2"],
  ),
  children: oneOf(true, true, false),
  archive: fc.boolean(),
  undo: oneOf(true, true, false),
  /** What an application changes between the task and its undo. */
  writes: fc.array(fc.record({ row: upTo(30, 0), sameColumn: fc.boolean() }), { maxLength: 3 }),
});

const migrations = fc.record({
  kind: oneOf("migrations"),
  kinds: fc.array(oneOf("steps", "steps", "run", "sink"), { minLength: 3, maxLength: 4 }),
  verifies: fc.boolean(),
  /** What is done by which host, to which migration. A drain follows each, whose session may end after so many requests. */
  events: fc.array(
    fc.record({
      kind: oneOf(
        ...["start", "start", "start", "start", "undo", "undo", "cancel", "cancel", "retry"],
        ...["remove", "pause", "start over", "skip", "prune"],
      ),
      byOlder: oneOf(false, false, true),
      which: upTo(3, 0),
      requests: fc.oneof(upTo(30, 0), upTo(150, 0), fc.constant(Infinity)),
    }),
    { minLength: 1, maxLength: 10, size: "max" },
  ),
});

const sourceEvents = (maxLength) =>
  fc.array(
    fc.record({
      kind: oneOf(
        ...["insert", "insert", "insert", "backdated insert", "leaf", "leaf", "update", "update", "late update"],
        ...["unstamped update", "move", "move", "trade", "trade", "delete", "delete", "new key", "new column"],
      ),
      picks: fc.tuple(upTo(30, 0), upTo(30, 0)),
    }),
    { maxLength, size: "max" },
  );

const sync = fc.record({
  kind: oneOf("sync"),
  tables: oneOf("one", "some rows", "both", "both"),
  key: oneOf("integer", "integer", "text"),
  rule,
  stamped: oneOf(true, true, false),
  toFile: fc.boolean(),
  runs: fc.array(
    fc.record({
      events: sourceEvents(14),
      crashAfter: fc.option(upTo(25, 0), { freq: 2 }),
      meanwhile: fc.oneof(fc.constant([]), sourceEvents(5)),
      isAbandoned: oneOf(false, false, true),
    }),
    { minLength: 1, maxLength: 4, size: "max" },
  ),
});

const work = fc.oneof(
  { weight: 2, arbitrary: sync },
  { weight: 2, arbitrary: migrations },
  { weight: 4, arbitrary: change },
  { weight: 2, arbitrary: fc.record({ kind: oneOf("update"), set: oneOf("N = N + 1", "N = 7", "Price = N"), where }) },
  { weight: 1, arbitrary: fc.record({ kind: oneOf("purge"), archive: fc.boolean(), where }) },
  { weight: 1, arbitrary: fc.record({ kind: oneOf("copy"), where }) },
  {
    weight: 10,
    arbitrary: fc.record({
      kind: oneOf("load"),
      source: oneOf(
        "table",
        "table",
        "query",
        "changes",
        "csv",
        "titled csv",
        "comma csv",
        "comma csv",
        "jsonl",
        "xlsx",
        "parquet",
      ),
      transform: oneOf("none", "none", "drop odd", "twice", "price as text", "in place", "mark as sent"),
      sink: oneOf(
        ...["insert", "upsert", "upsert", "two tables", "handle", "file", "parquet"],
        ...["replace", "atomic insert", "atomic upsert", "children", "upserted children"],
      ),
    }),
  },
  {
    weight: 2,
    arbitrary: fc.record({ kind: oneOf("write back"), source: fromTable, by: oneOf("sink", "handle", "new ids") }),
  },
  {
    weight: 1,
    arbitrary: fc.record({
      kind: oneOf("command"),
      command: oneOf("backfill", "import", "export"),
      again: fc.boolean(),
    }),
  },
);

/** What happens in one drain, once it has taken `after` steps, and what the operator does about a failure. */
const event = fc.record({
  kind: oneOf(
    ...["crash", "crash", "later", "later in a page", "failure", "failure", "failure in a page"],
    ...["pause", "tuning", "deployment", "deployment", "pruning", "writer", "writer", "lost segments", "remade table"],
  ),
  after: upTo(4, 0),
  /** For a crash: how many more requests the session gets to send. For the writer: which row. */
  detail: upTo(12, 0),
  retry: oneOf("plain", "plain", "from the start", "from an earlier cursor", "from the start, once undone"),
});

export const cases = fc.record({
  table,
  work,
  producerBatchSize: upTo(9),
  consumerBatchSize: upTo(9),
  partitions: oneOf(undefined, undefined, undefined, 2, 3),
  /** Whether each claim yields after one step. */
  sliced: fc.boolean(),
  history: fc.array(event, { maxLength: 5 }),
});
