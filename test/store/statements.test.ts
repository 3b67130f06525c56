// Keeps the queue's T-SQL in one file, for a DBA to read and for a review to show each change. It runs no SQL.
// After changing a statement: npx vitest run test/store/statements.test.ts --update
import { expect, test } from "vitest";
import { Sql } from "../../shared/store/sql.js";
import { sqlServerDialect } from "../../shared/store/sqlserver/dialect.js";

const MODULES = import.meta.glob(["../../shared/store/statements/*.ts", "../../shared/store/sqlserver/locks.ts"], {
  eager: true,
});
/** They give SQL for others to send. */
const NOT_OPERATIONS = ["inTransaction", "eventFor", "failureFor", "newAmong", "discarding", "forgettingUndos"];
const OPERATIONS = Object.entries(MODULES).flatMap(([path, exported]) =>
  Object.keys(exported)
    .filter((name) => typeof exported[name] === "function" && !NOT_OPERATIONS.includes(name))
    .sort()
    .map((name) => ({ file: path.split("/store/")[1], name, operation: exported[name] })),
);

const id = "a";
const ids = [id];
const key = { id, lock: "lock", owner: "owner" };
const edge = { taskId: id, dependsOnId: "b" };
const work = { statements: ["SELECT 'the statements'"], values: {} };
const page = { cursor: "1", totalCount: null, pageLimit: null, resetAttempts: false };
const failure = { message: "", detail: {}, costsAttempt: true, pageLimit: null };
const entry = { hash: "hash", ledger: "ledger", key: "key", content: "1" };
const keeper = { id, purpose: "undo" };
const rejections = [{ position: 1, record: {}, error: "", replaces: 1 }];
const SCHEDULES = ["processor", "workflow"].map((kind) => ({ kind, name: "Nightly" }));

/** For each operation, the arguments after the first: one list for each form that its SQL takes. */
const CALLS = {
  applyControl: ["pause", "resume", "cancel", "retry"].map((control) => [ids, control, "task"]),
  assignFailures: [[[{ id, lastId: 1 }], "b"]],
  moveAlertTimes: [[[], [1]]],
  noteMissed: [["name", "why"]],
  readAlertTimes: [[]],
  readFailures: [[id]],
  readLastRejectionId: [[id]],
  readLastSuccess: SCHEDULES.map((schedule) => [schedule]),
  readStoppedRuns: SCHEDULES.map((schedule) => [schedule, new Date(0), 1000]),
  readUntold: [[100]],
  rememberSuccesses: [[ids]],
  saveTitle: [[key, "title"]],
  blockAgain: [[key]],
  changeWithCheckpoint: [[key, { sql: "UPDATE TheTable SET x = 1", values: {}, recount: { sql: "SELECT 1" } }, page]],
  readOtherHolders: [[{ recordType: "Job", turnHash: "hash" }, ""]],
  lockMigrations: [[]],
  readMigrations: [[]],
  readVerified: [[{ key: "name", taskId: id }]],
  replaceDependencies: [[id, ["b"]]],
  replaceMigration: ["enqueued", "skipped"].map((stage) => [{ key: "name", stage, taskId: id }]),
  saveFollows: [["name", null]],
  saveStage: [[{ key: "name", taskId: id }, "verifying"]],
  saveUndone: [[id, "partly"]],
  saveWorking: [[{ key: "name", taskId: id }, { uncovered: true }]],
  saveNotWorked: [[id, "2026"]],
  readReceipts: [["Job"]],
  readRunsWith: [["Import:", "text"]],
  readTime: [[]],
  readStateVersion: [["hash"]],
  saveBookkeeping: [[id, {}]],
  settleRetention: [[{ outcomeRetentionDays: 14, undoRetentionDays: 7 }], [{}]],
  beginUndoing: [[id, "b"]],
  countUndone: [[{ id, undoTaskId: "b" }, {}]],
  deleteSomeDiscarded: [[]],
  discardKeptEntries: [[keeper]],
  endUndoing: [0, 1].map((conflicts) => [id, { conflicts }]),
  expireUndo: [[id]],
  findKeptEntry: [
    [keeper, null, "down"],
    [keeper, 1, "up"],
  ],
  forgetUndos: [[ids]],
  insertKeptEntry: [[keeper, {}]],
  insertUndo: [[id]],
  lockUndos: [[ids]],
  readChangedBySiblings: [["b", id]],
  readKeptShapes: [[keeper]],
  readUndo: [[id]],
  readUndos: [[ids]],
  releaseKeptRows: [[1, 1]],
  saveKeptSize: [[1, {}]],
  selectExpiredUndos: [[7]],
  countMembers: [[ids]],
  forgetEmptyWorkflows: [[14]],
  insertWorkflows: [[[{ id, name: "Nightly" }]]],
  listStates: [
    [{ limit: 100 }],
    [{ after: "hash", search: "a", state: "held", recordType: "Job", savedBefore: "2026", limit: 100 }],
  ],
  listWorkflowRows: [[undefined, undefined, 100]],
  makeDue: [[id]],
  cancelPartitions: [[ids]],
  lockTurn: [[{ hash: "hash" }]],
  noteLastId: [["name", id]],
  parkBehind: [["hash", id, "b"]],
  forgetTurns: [[[{ hash: "hash", holderId: id }]]],
  passTurns: [[]],
  pauseTicks: [["name", true, 1]],
  readHolders: [[["hash"]]],
  readNextInLine: [["hash"]],
  readParentResults: [[id]],
  readParents: [[id]],
  readState: [["hash"]],
  readStateSeen: [[id]],
  readWorkflowName: [[id]],
  releaseHandlers: [["@changed", {}]],
  replaceState: [["hash", "1"]],
  saveStateSeen: [[id, {}]],
  setHolder: [["hash", id]],
  storeKey: [[ids, {}]],
  unpark: [[id]],
  bridgeOver: [[id]],
  listEvents: [[{ id }, 1, 100]],
  lockTuning: [[id]],
  recordEvent: [[id, "control", ""]],
  saveTuning: [[id, { tuning: {}, priority: 0 }]],
  takePace: [[id, {}, 1]],
  trimHistory: [[id]],
  beat: [[{ nextInMilliseconds: 1 }]],
  claimedRecordTypes: [[]],
  clearMarker: ["now", "unchanged", new Date(0)].map((due) => [key, { due }]),
  clearProgress: [[{ id, partitionOf: null }]],
  countOnWhole: [[id, 1]],
  deleteEntry: [["hash"]],
  insertEntry: [[entry]],
  readEntries: [[["hash"]]],
  updateEntry: [[entry]],
  deleteSomeRejections: [[id]],
  holdOffPruning: [[]],
  insertKeys: [[[{ hash: "hash", fingerprint: "parsed", givenFingerprint: "given", targetId: id }]]],
  readKeys: [[["hash"]]],
  readServerOptions: [[]],
  rewriteSkips: [[ids, (work) => work()]],
  selectStaleSkips: [["@changed", {}]],
  countFailedCycle: [[]],
  countTasks: [[]],
  findMissingRights: [[]],
  forgetTasks: [[ids]],
  insertDependencies: [[[edge]]],
  insertRejections: [{ id }, { id, partitionOf: "b" }].map((task) => [task, rejections]),
  insertTasks: [[[{ id, recordType: "Job", parameters: "{}", priority: 0, maxAttempts: 3 }]]],
  listRejections: [{ id }, { id, partitionOf: "b" }].map((task) => [task, 0, 100]),
  listTasks: [undefined, "completed", "running", "queued"].map((state) => [
    { state, search: state === "completed" ? "a" : undefined, limit: 100 },
  ]),
  startClaim: [[key]],
  waitForPartitions: [[key]],
  moveTick: [undefined, 1].map((from) => ["name", from, { at: 2, schedules: {} }]),
  selectExpired: [[0]],
  readBacklog: [[]],
  readDependencies: ["all", "unmet"].map((which) => [ids, which]),
  readHeartbeat: [[]],
  readTicks: [[]],
  readStatus: [[key]],
  readStatusFromOutside: [[key]],
  readTasks: ["DataTaskId", "WorkflowId", "PartitionOf"].map((column) => [["other"], column]),
  recheckBlocked: [[]],
  recordChanges: [[ids]],
  releaseReady: [[ids]],
  retryFrom: [[id, "1", {}]],
  satisfy: [[[edge]]],
  saveCheckpoint: [page, { cursor: null, totalCount: 1, pageLimit: 1, resetAttempts: true }].map((at) => [key, at]),
  saveCompletion: [
    [key, {}],
    [key, { isWhole: true, keepsReceipt: true }],
    [key, { lastStep: { ...page, state: "1" } }],
  ],
  saveFailure: [failure, { ...failure, alerts: true, costsAttempt: false, pageLimit: 1 }].map((how) => [key, how]),
  saveParameters: [[key, { wholeId: id, from: "{}", to: "{}" }]],
  selectDue: [[["Job"], 100]],
  settleChanges: [[(work) => work()]],
  lockThenRun: [undefined, { name: "pool", slots: 4 }].map((pool) => [{ task: "lock", pool }, work, {}]),
  runThenUnlock: [[["slot", "lock"], work, {}]],
  tryLock: [["name", {}]],
};

/** The answer to any request. It has what leads each operation on to its later statements. */
const ROW = {
  DataTaskId: id,
  DependsOnId: "b",
  ChangeId: 1,
  NewlyMet: 1,
  ParentBroken: 1,
  SourceExhausted: 0,
  Changed: 1,
  Result: 0,
  Record: "{}",
  Shape: "{}",
  CreatedAt: 0,
  FinishedAt: 0,
  ReadAt: 0,
  WorkflowId: "c",
  Free: 1,
  Locked: 1,
  HolderId: id,
  SlotResult: 0,
};

/** The requests that one call sends. One that it repeats gets no rows, which ends any loop. */
async function record({ file, operation }, inputs) {
  const sent = new Set();
  const connection = {
    async query(text) {
      if (sent.has(text)) return [];
      sent.add(text);
      return [ROW];
    },
  };
  const dialect = sqlServerDialect({ schemaName: "DataProcessor", tableName: "DataTaskRequests" });
  const sql = new Sql(dialect, (request) => request(connection, {}));
  await operation(file.startsWith("statements/") ? sql : connection, ...inputs);
  return [...sent];
}

const CLAUSE =
  /^(SELECT|INSERT|UPDATE|DELETE|WITH|FROM|WHERE|UNION|GROUP|ORDER|SET|DECLARE|EXEC|WHILE|BEGIN|END;|COMMIT)/;

/** Indents by nesting alone, so that the layout of the TypeScript around a statement does not show. */
function tidy(request) {
  let depth = 0;
  const lines = request
    .trim()
    .split(/\s*\n\s*/)
    .map((line) => {
      if (line === "END;") depth--;
      const indent = "  ".repeat(CLAUSE.test(line) ? depth : depth + 1);
      depth += line.split("(").length - line.split(")").length + Number(line === "BEGIN");
      return indent + line;
    });
  return lines.join("\n").replace(/;?$/, ";");
}

test("every exported operation has calls, and every call has an operation", () => {
  expect(Object.keys(CALLS).sort()).toEqual(OPERATIONS.map(({ name }) => name).sort());
});

test("the T-SQL of every operation is as the snapshot has it", async () => {
  const sections = [
    "-- The queue's T-SQL, as statements.test.ts records it. A blank line separates one request from the next.",
  ];
  for (const operation of OPERATIONS) {
    const requests = new Set();
    for (const inputs of CALLS[operation.name] ?? []) {
      for (const request of await record(operation, inputs)) requests.add(tidy(request));
    }
    expect(requests.size, `the requests of ${operation.name}`).toBeGreaterThan(0);
    sections.push(`-- ==== ${operation.name} (${operation.file}) ====`, ...requests);
  }
  await expect(`${sections.join("\n\n")}\n`).toMatchFileSnapshot("statements.snapshot.sql");
});
