// Takes one task through its history, and holds it to its reference whenever it says `completed`.
import assert from "node:assert/strict";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { load } from "./loads.js";
import { WORK } from "./work.js";

const QUIET = { debug() {}, info() {}, warn() {}, error() {} };
const PLANNED = "A planned failure.";
/** After its history, a task gets this many drains to end in. */
const MOST_DRAINS = 12;
/** More steps than any case needs, however often it starts over. */
const MOST_STEPS = 3000;

/** Has each of the database's sessions end, as at a crash, once `requestsLeft` has run out. */
export function crashable({ driver }) {
  const fuse = { requestsLeft: Infinity };
  const { openSession } = driver;
  driver.openSession = async () => {
    const session = await openSession.call(driver);
    for (const method of ["query", "execute", "commit"]) {
      const send = session[method];
      session[method] = async (...request) => {
        const result = await send.apply(session, request);
        if (fuse.requestsLeft-- > 0) return result;
        // The request has landed, and its reply is lost.
        fuse.requestsLeft = Infinity;
        await session.close();
        throw session.lost.reason;
      };
    }
    return session;
  };
  return fuse;
}

class Run {
  outcome = { refusedRetries: 0, retries: 0 };
  #event;
  #steps = 0;
  #allSteps = 0;
  #inPage;
  #cursors = [];

  constructor({ spillway, scratch, fuse }, data, work, given) {
    Object.assign(this, { spillway, scratch, fuse, data, work, given });
    this.queue = this.#queue(false);
  }

  async toEnd() {
    const { given, work } = this;
    const before = await work.actual();
    this.id = await this.queue.enqueue(this.data.name, { partitions: work.splits ? given.partitions : undefined });
    try {
      for (const event of [...given.history, ...Array(MOST_DRAINS).fill({ retry: "plain" })]) {
        const task = await this.#live(event);
        if (task.state === "completed") return assert.deepEqual(await work.actual(), await work.expected());
        if (task.state === "failed" && work.mayRefuse && task.lastError.code === "unrecoverable") {
          this.outcome.refused = true;
          return assert.deepEqual(await work.actual(), before, "A refusal changed something.");
        }
        await work.checkUnfinished?.(task);
        if (task.state === "paused") await this.queue.resume(this.id);
        if (task.state === "failed") await this.#mend(task, event);
      }
      assert.fail(`The task never ended: ${JSON.stringify(await this.#view())}`);
    } finally {
      await this.queue.remove(this.id);
    }
  }

  #view = () => this.queue.get(this.id);

  #queue(changed, settings) {
    const { spillway, scratch, given, work, data } = this;
    const { producerBatchSize, consumerBatchSize } = given;
    const processor = spillway.defineProcessor({
      recordType: data.name,
      ...{ producerBatchSize, consumerBatchSize, maxAttempts: 1, maxCrashes: 0, maxRejected: 100 },
      ...(given.sliced && { sliceMilliseconds: 1 }),
      throttle: () => this.#beforeStep(),
      ...work.definition(changed, () => this.#inPage?.()),
    });
    const { database, schemaName } = scratch;
    return spillway.createQueue({
      database,
      schemaName,
      processors: [processor],
      lanes: 1,
      logger: QUIET,
      outcomeRetentionDays: 14,
      ...settings,
    });
  }

  /** One drain, with its event. */
  async #live(event) {
    const { work, scratch } = this;
    const { readCount, partitionStates } = await this.#view();
    const hasBegun = readCount > 0;
    work.onProgress?.(hasBegun || partitionStates !== null, event);
    [this.#event, this.#steps, this.#inPage] = [event, 0, undefined];
    if (event.kind === "lost segments") {
      for (const name of readdirSync(scratch.folder).filter((name) => name.startsWith(".spillway-")))
        rmSync(join(scratch.folder, name), { recursive: true });
    }
    const { completedCount } = await this.#view();
    if (event.kind === "remade table" && work.target && completedCount > 0 && !this.given.partitions) {
      await this.data.remake(work.target);
      this.remade = true;
    }
    const changed = event.kind === "deployment" && hasBegun && ["source", "sink"][event.detail % 2];
    const pruning = event.kind === "pruning" && { outcomeRetentionDays: 1 };
    await scratch.database.query(`UPDATE ${scratch.table("DataTaskRequests")} SET DueAt = CreatedAt`);
    await (changed || pruning ? this.#queue(changed, pruning) : this.queue).drain().catch(() => {});
    this.fuse.requestsLeft = Infinity;
    const task = await this.#view();
    if (task.cursor) this.#cursors.push(task.cursor);
    return { ...task, wasChanged: Boolean(changed) };
  }

  async #beforeStep() {
    const { kind, after, detail } = this.#event;
    assert.ok(this.#allSteps++ < MOST_STEPS, "The task goes on for ever.");
    if (this.#steps++ !== after) return undefined;
    const later = new this.spillway.RetryLater({ at: Date.now() + 60_000 });
    const onceInPage = (error) => {
      let records = detail % 3;
      this.#inPage = () => (records-- === 0 ? Promise.reject(error) : undefined);
    };
    if (kind === "crash") this.fuse.requestsLeft = detail;
    if (kind === "later") throw later;
    if (kind === "failure") throw new Error(PLANNED);
    if (kind === "later in a page") onceInPage(later);
    if (kind === "failure in a page") onceInPage(new Error(PLANNED));
    if (kind === "pause") await this.queue.pause(this.id);
    if (kind === "tuning") await this.queue.tune(this.id, { batchSize: 1 + detail });
    // Pages may have been fetched ahead by now, so give them the time to be.
    if (kind === "writer") await new Promise(setImmediate);
    if (kind === "writer") for (const row of this.data.rows.slice(detail, detail + 12)) await this.work.write?.(row);
    return undefined;
  }

  /** A failure must name its cause. The operator then does what the history says, and what a refusal asks for. */
  async #mend({ lastError, wasChanged, cursor, partitions }, { retry }) {
    const { queue, id, work } = this;
    const { code, message } = lastError;
    const startAgain = async () => {
      await work.undo();
      work.onProgress?.(false);
      [this.remade, this.#cursors] = [false, []];
      await queue.retry(id, { cursor: null, repeatWrites: true });
    };
    if (code === "repeats-writes" || (code === "changed" && this.remade)) return startAgain();
    assert.ok(message.includes(PLANNED) || (code === "changed" && wasChanged), message);
    if (retry === "from the start, once undone" && work.undo) return startAgain();
    const earlier = partitions ? undefined : this.#cursors.find((each) => each !== cursor);
    const from = { "from the start": null, "from an earlier cursor": earlier }[retry];
    this.outcome.retries++;
    try {
      await queue.retry(id, { cursor: from });
      if (from === null) work.onProgress?.(false);
      if (from !== undefined) this.#cursors = [];
    } catch (error) {
      assert.equal(error.code, "repeats-writes", error.message);
      this.outcome.refusedRetries++;
      await queue.retry(id);
    }
  }
}

export async function runTask(place, data, given) {
  const run = new Run(place, data, await { ...WORK, load }[given.work.kind](place.spillway, data, given.work), given);
  await run.toEnd();
  return run.outcome;
}
