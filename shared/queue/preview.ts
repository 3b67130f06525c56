import { messageOf, parseRequest, SpillwayError } from "../basics/errors.js";
import { Transaction } from "../database/transaction.js";
import { CleanUps, setUp } from "../pipeline/context.js";
import { type Preview, previewWork } from "../pipeline/preview.js";
import type { Context } from "../processor/context.js";
import { storedParameters } from "../processor/parameters.js";
import type { Processor } from "../processor/types.js";
import type { Runtime } from "../store/runtime.js";
import { NO_TASK, toolsWithoutClaim } from "./look.js";
import { previewOptions, recordTypeOf } from "./requests.js";

export type { Preview };

export interface PreviewOptions<Input = unknown> {
  parameters?: Input;
  /** The most changes to show. 10 by default, and 1,000 at most. */
  limit?: number | undefined;
}

/** Well inside the 230 seconds in which an HTTP function must answer. */
const LONGEST_PREVIEW_MILLISECONDS = 60_000;
const LONGEST_COUNT_MILLISECONDS = 2000;
const LONGEST_LOCK_WAIT_MILLISECONDS = 2000;

export async function preview(
  runtime: Runtime,
  type: string | Processor,
  given: PreviewOptions = {},
): Promise<Preview> {
  const { processor } = runtime.registry.require(recordTypeOf(type));
  const { limit, ...options } = parseRequest(previewOptions, given);
  return rehearse(runtime, processor, await storedParameters(processor, options.parameters), limit);
}

/** Runs the start of a task on a session of its own, in transactions that are all rolled back. */
export async function rehearse(
  runtime: Runtime,
  processor: Processor,
  parameters: string | null,
  limit: number,
): Promise<Preview> {
  const { store, log } = runtime;
  if (store.inTransaction) {
    throw new SpillwayError(
      "ambient-transaction",
      "preview() cannot run inside a transaction: it would wait for its locks.",
    );
  }
  const signal = AbortSignal.timeout(LONGEST_PREVIEW_MILLISECONDS);
  const session = await store.database.driver.openSession();
  let transaction = new Transaction(session);
  // Even a database that `setup` has kept in its scope reaches the current transaction, and so commits nothing.
  const database = store.database.boundTo({
    limits: () => ({ signal }),
    get transaction() {
      return transaction;
    },
  });

  async function undone<Result>(work: () => Promise<Result>): Promise<Result> {
    try {
      return await database.within(transaction, work);
    } finally {
      await transaction.rollback();
      transaction = new Transaction(session);
    }
  }

  function unlocked<Result>(work: () => Promise<Result>): Promise<Result> {
    transaction = Transaction.thatNeverBegins(session);
    return undone(work);
  }

  /** The total is a nicety, and counting may mean reading a whole table. */
  async function count(source: { count?(context: Context): unknown }, context: Context): Promise<number | null> {
    const soon = AbortSignal.any([signal, AbortSignal.timeout(LONGEST_COUNT_MILLISECONDS)]);
    const total = await undone(async () => Number(await source.count?.({ ...context, signal: soon }))).catch(
      () => Number.NaN,
    );
    return Number.isSafeInteger(total) && total >= 0 ? total : null;
  }

  const cleanUps = new CleanUps();
  try {
    await session.giveWay(LONGEST_LOCK_WAIT_MILLISECONDS);
    const task = { ...NO_TASK, parameters };
    const tools = await toolsWithoutClaim(runtime, processor, parameters, { signal, database });
    const context = await undone(() => setUp(processor, task, tools, cleanUps));
    return await previewWork({
      processor,
      context,
      limit,
      undone,
      unlocked,
      count: (source) => count(source, context),
    });
  } finally {
    for (const error of await undone(() => cleanUps.run()))
      log.warn(`Clean-up of a preview failed: ${messageOf(error)}`);
    await session.close();
  }
}
