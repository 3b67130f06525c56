import assert from "node:assert/strict";
import { bytesOf, LARGEST_PAGE_BYTES } from "../../basics/bytes.js";
import { ignore } from "../../basics/waiting.js";
import { openDatabase } from "../../database/open.js";
import type { Processor } from "../../processor/types.js";
import { createQueue } from "../../queue/queue.js";
import type { TaskView } from "../../queue/view.js";
import { loggerFrom } from "../../reporting/logging.js";
import { migrate } from "../../store/schema.js";
import { runProcessor } from "../run-processor.js";
import type { Contract, OptionChange } from "./contract.js";
import { type Place, type Samples, Trial } from "./trial.js";

export interface ContractCheck {
  name: string;
  /** Rejects if the part breaks the contract. By default it runs on a SQLite file that is deleted afterwards. */
  run(place?: Place): Promise<void>;
}

const FEW: Samples = { count: 12 };
const WIDE: Samples = { count: 40, width: 1024 * 1024 };
/** A page may pass its limit by a record, and a comparison holds a page of each table. */
const MOST_BYTES_HELD = 2.5 * LARGEST_PAGE_BYTES;
const MOST_GROWTH = 13;

/** What every source, sink and kind of steps must do. Give each check to your test runner. */
export function contractChecks<Options>(contract: Contract<Options>): ContractCheck[] {
  const on = <Result>(place: Place, samples: Samples, check: (trial: Trial<Options>) => Promise<Result>) =>
    Trial.run(contract, place, samples, check);
  const each = (changes: object = {}, what: string, check: typeof stopsAt<Options>) =>
    Object.entries(changes).map(([option, change]) =>
      named(`${what} ${option}`, (place) => on(place, FEW, (trial) => check(trial, change))),
    );
  return [
    named("resumes at every boundary", (place) => on(place, FEW, resumes)),
    named("previews what its task then does", (place) => on(place, { ...FEW, badId: 5 }, previews)),
    named("rejects a bad record alone", (place) => on(place, { ...FEW, badId: 5 }, rejectsAlone)),
    named("keeps memory bounded on wide records", (place) => on(place, WIDE, boundsMemory)),
    named("does about ten times the work for ten times the records", async (place) => {
      const [few, many] = [await on(place, { count: 100 }, workOf), await on(place, { count: 1000 }, workOf)];
      assert.ok(many <= MOST_GROWTH * few, `100 records took ${few} units of work, and 1,000 took ${many}.`);
    }),
    ...each(contract.identity, "stops at a change to", stopsAt),
    ...each(contract.harmless, "goes on through a change to", goesOnThrough),
  ];
}

function named(name: string, check: (place: Place) => Promise<unknown>): ContractCheck {
  async function run(given?: Place): Promise<void> {
    const place = given ?? { database: await openDatabase("sqlite::memory:") };
    try {
      await migrate(place.database, { schemaName: place.schemaName });
      await check(place);
    } finally {
      if (!given) await place.database.close();
    }
  }
  return { name, run };
}

const queueOf = ({ place }: { place: Place }, processor: Processor) =>
  createQueue({ ...place, processors: [processor], logger: loggerFrom(ignore) });

async function drained(trial: { place: Place }, processor: Processor, begun?: TaskView): Promise<TaskView> {
  const queue = queueOf(trial, processor);
  const id = begun?.id ?? (await queue.enqueue(processor.recordType));
  if (begun) await queue.retry(id);
  await queue.drain();
  return (await queue.get(id)) as TaskView;
}

async function assertWhole<Options>(trial: Trial<Options>, { state, lastError }: TaskView): Promise<void> {
  assert.equal(state, "completed", lastError?.message);
  assert.deepEqual(await trial.arrivedIds(), trial.goodIds);
}

async function resumes<Options>(trial: Trial<Options>): Promise<void> {
  const { task, claims } = await runProcessor(trial.processor(), { ...trial.place, limits: [1] });
  assert.ok(claims >= FEW.count, `It took only ${claims} claims, so it ignores \`limit\`.`);
  await assertWhole(trial, task);
}

async function previews<Options>(trial: Trial<Options>): Promise<void> {
  const processor = trial.processor();
  const { readCount, changes, rejected, reason } = await queueOf(trial, processor).preview(processor, { limit: 100 });
  assert.deepEqual(await trial.arrivedIds(), [], "The preview left something behind.");
  const task = await drained(trial, processor);
  await assertWhole(trial, task);
  // Steps that run a function of the user's own have no preview, and say so.
  if (readCount === 0 && processor.steps && reason) return;
  assert.equal(readCount, task.readCount);
  // A sink may still reject what a preview shows, so the bad record is in one list or the other.
  const shown = changes.map(({ before, after }) => Number.parseInt(Object(after ?? before).Id, 10));
  assert.deepEqual(
    shown.filter((id) => id !== trial.setting.badId),
    trial.goodIds,
  );
  assert.equal(shown.length + rejected.length, FEW.count);
}

async function rejectsAlone<Options>(trial: Trial<Options>): Promise<void> {
  const processor = trial.processor();
  const task = await drained(trial, processor);
  await assertWhole(trial, task);
  const { items } = await queueOf(trial, processor).rejected(task.id);
  const { listsEveryChange } = Object(trial.contract);
  assert.equal(items.length, listsEveryChange ? FEW.count : 1);
}

async function boundsMemory<Options>(trial: Trial<Options>): Promise<void> {
  const processor = trial.processor();
  const task = await trial.watch(async () => {
    trial.meter.hold(bytesOf((await queueOf(trial, processor).preview(processor, { limit: 1000 })).changes));
    return drained(trial, processor);
  });
  await assertWhole(trial, task);
  assert.ok(trial.meter.mostBytes <= MOST_BYTES_HELD, `It held ${trial.meter.mostBytes} bytes at once.`);
}

async function workOf<Options>(trial: Trial<Options>): Promise<number> {
  const task = await trial.watch(() => drained(trial, { ...trial.processor(), producerBatchSize: 10 }));
  const { work } = trial.meter;
  await assertWhole(trial, task);
  return work;
}

/** A task that has failed after its first checkpoint. */
async function halfDone<Options>(trial: Trial<Options>): Promise<TaskView> {
  let steps = 0;
  const throttle = () => (steps++ < 2 ? undefined : Promise.reject(new Error("Stopped halfway.")));
  const task = await drained(trial, { ...trial.processor(), producerBatchSize: 3, throttle });
  assert.ok(task.state === "failed" && task.cursor !== null, task.lastError?.message ?? "It ignores `limit`.");
  return task;
}

async function drainedWith<Options>(trial: Trial<Options>, change: OptionChange<Options>, begun: TaskView) {
  return drained(
    trial,
    trial.processor({ ...trial.options, ...(await change(trial.setting, trial.options)) } as Options),
    begun,
  );
}

async function stopsAt<Options>(trial: Trial<Options>, change: OptionChange<Options>): Promise<void> {
  const begun = await halfDone(trial);
  const stopped = await drainedWith(trial, change, begun);
  assert.equal(stopped.lastError?.code, "changed", stopped.lastError?.message ?? "The task went on.");
  assert.equal(stopped.cursor, begun.cursor);
  await assertWhole(trial, await drained(trial, trial.processor(), stopped));
}

async function goesOnThrough<Options>(trial: Trial<Options>, change: OptionChange<Options>): Promise<void> {
  await assertWhole(trial, await drainedWith(trial, change, await halfDone(trial)));
}
