// A command that is interrupted and repeated. It runs in this process, because starting one for each would take hours.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { canonical, NAMES } from "./data.js";

const QUIET = { debug() {}, info() {}, warn() {}, error() {} };

async function backfill(data) {
  const table = await data.source();
  return {
    args: ["backfill", table, "--set", "N = N + 1"],
    actual: () => data.read(table),
    expected: (runs) => canonical(data.rows.map((row) => ({ ...row, N: row.N + runs }))),
  };
}

async function load(data) {
  const table = await data.target();
  const args = ["import", data.file("csv"), "--table", table, "--decimal-separator", "."];
  return {
    args: [...args, "--ignore", "Note"],
    otherArgs: args,
    actual: () => data.read(table),
    expected: (runs) =>
      canonical(
        Array(runs)
          .fill(data.rows)
          .flat()
          .map((row) => ({ ...row, Note: null })),
      ),
  };
}

async function save(data) {
  const file = data.path("out.jsonl");
  const args = ["export", await data.source(), "--to", file, "--columns", NAMES.join()];
  const lines = () => (existsSync(file) ? readFileSync(file, "utf8").split("\n").filter(Boolean) : []);
  return {
    args,
    otherArgs: [...args, "--where", "N < 5"],
    runsAgain: true,
    actual: () => canonical(lines().map((line) => JSON.parse(line))),
    expected: () => canonical(data.rows),
  };
}

const COMMANDS = { backfill, import: load, export: save };

/** Gives the exit code. Ctrl-C is pressed once the command has made this many checkpoints. */
async function invoke({ cli, scratch, ClaimedTask }, args, { batchSize, checkpoints = Infinity }) {
  const [env, { stdout, stderr }, { checkpoint, changeWithCheckpoint }] = [process.env, process, ClaimedTask.prototype];
  const writes = [stdout.write, stderr.write];
  let said = "";
  process.env = { ...scratch.env, DataProcessing__ProducerBatchSize: `${batchSize}` };
  stdout.write = stderr.write = (text) => {
    said += text;
    return true;
  };
  let left = checkpoints;
  const counting = (save) =>
    async function (...inputs) {
      const status = await save.apply(this, inputs);
      if (--left === 0) process.emit("SIGINT");
      return status;
    };
  Object.assign(ClaimedTask.prototype, {
    checkpoint: counting(checkpoint),
    changeWithCheckpoint: counting(changeWithCheckpoint),
  });
  try {
    return { code: await cli.run(args), said };
  } finally {
    [process.env, stdout.write, stderr.write] = [env, ...writes];
    Object.assign(ClaimedTask.prototype, { checkpoint, changeWithCheckpoint });
  }
}

export async function runCommand(place, data, { work, history, producerBatchSize: batchSize }) {
  const command = await COMMANDS[work.command](data);
  const { database, schemaName } = place.scratch;
  const queue = place.spillway.createQueue({
    database,
    schemaName,
    processors: [],
    logger: QUIET,
    outcomeRetentionDays: 0,
    undoRetentionDays: 0,
  });
  const run = (args, checkpoints) => invoke(place, args, { batchSize, checkpoints });
  const again = work.again ? ["--again"] : [];
  if (work.again) assert.equal((await run(command.args)).code, 0);

  for (const { kind, after } of [...history, { after: Infinity }]) {
    const [newest] = (await queue.list({ limit: 1 })).items;
    if (kind === "deployment" && command.otherArgs && newest?.state === "queued" && newest.readCount > 0) {
      const { code, said } = await run(command.otherArgs);
      assert.equal(code, 4, said);
    }
    if (kind === "pruning") await queue.drain();
    const { code, said } = await run([...command.args, ...again], after + 1);
    if (code === 0) break;
    assert.equal(code, 130, said);
  }
  const expected = command.expected(work.again ? 2 : 1);
  assert.deepEqual(await command.actual(), expected);

  // That it has finished outlasts its task.
  await queue.drain();
  assert.deepEqual((await queue.list()).items, []);
  const { code, said } = await run(command.args);
  assert.equal(code, work.command === "backfill" ? 4 : 0, said);
  assert.deepEqual(await command.actual(), expected);
  await queue.drain();
  return { retries: 0, refusedRetries: 0 };
}
