import { digestOf } from "../../basics/digest.js";
import { hasCode, unrecoverable } from "../../basics/errors.js";
import { yieldToEventLoop } from "../../basics/event-loop.js";
import { lenientJson } from "../../basics/json.js";
import { counted } from "../../basics/text.js";
import { within } from "../../etl/ranges/range-walk.js";
import type { FoundRange } from "../../etl/tables/key-range.js";
import { findRange } from "../../etl/tables/key-range.js";
import type { Key } from "../../etl/tables/keyset.js";
import { openTableRelation } from "../../etl/tables/open-relation.js";
import type { Relation } from "../../etl/tables/relation.js";
import { StepSize } from "../../pipeline/step-size.js";
import type { Context } from "../../processor/context.js";
import type { Rejection } from "../../processor/parts.js";
import { readVerified, saveStage } from "../../store/statements/migrations.js";
import { readTasks } from "../../store/statements/read.js";
import type { TaskStore } from "../../store/store.js";
import type { Verification } from "./define.js";

const MOST_LISTED = 100;
const RANGE_ROWS = { first: 1000, largest: 100_000 };

/** How far verifying has got. */
export interface Verified {
  /** For each verification so far, the rows that meet its condition. */
  found: number[];
  /** The last key that was looked at, in the last of those. */
  after: Key | null;
  listed: Rejection[];
}

interface Verifying {
  store: TaskStore;
  key: string;
  verifications: readonly Verification[];
  wasNeeded: boolean;
  dispatcherTimeoutMilliseconds: number;
}

/** Goes on from where the last claim left off. Undefined if this claim should yield before the end. */
export async function verify(verifying: Verifying, context: Context): Promise<Verified | undefined> {
  const { store, key, verifications, wasNeeded, dispatcherTimeoutMilliseconds } = verifying;
  const own = { key, taskId: context.taskId };
  const [task] = await store.run(readTasks, [context.taskId], "DataTaskId", "outline");
  // What was verified before the task last wrote, or by other conditions, says nothing now.
  const of = digestOf(JSON.stringify([verifications, task?.startedAt, task?.checkpointAt, wasNeeded]), 16);
  const saved = Object(await store.run(readVerified, own));
  const verified: Verified = saved.of === of ? saved : { found: [0], after: null, listed: [] };
  const save = () => store.run(saveStage, own, "verifying", { ...verified, of });
  await save();
  const size = new StepSize({
    first: RANGE_ROWS.first,
    largest: task?.tuning.batchSize ?? RANGE_ROWS.largest,
    settings: { dispatcherTimeoutMilliseconds, sliceMilliseconds: 0 },
    rate: { mostRecordsIn: () => Infinity },
    holdsLocks: true,
  });
  if (await walkTables(verified, verifications, size, context)) return verified;
  await save();
  return undefined;
}

/** Throws for a missing table, or SQL that does not run. */
export async function openVerifications(verifications: readonly Verification[], context: Context): Promise<Relation[]> {
  const relations: Relation[] = [];
  for (const { table, none, key } of verifications) {
    const { relation } = await openTableRelation({ table, key, where: none }, context).catch((error) => {
      if (!hasCode(error, "unrecoverable")) throw error;
      throw unrecoverable(`Its \`verify\` cannot be used. ${error.message.replace("`where`", "`none`")}`);
    });
    relations.push(relation);
  }
  return relations;
}

/** Walks each table in ranges, and brings `verified` up to date. False if the claim should yield before the end. */
async function walkTables(
  verified: Verified,
  verifications: readonly Verification[],
  size: StepSize,
  context: Context,
): Promise<boolean> {
  const relations = await openVerifications(verifications, context);
  const { found } = verified;
  for (let relation = relations[found.length - 1]; relation; relation = relations[found.length - 1]) {
    const error = `It meets the condition ${verifications[found.length - 1]?.none}`;
    const end = await relation.highestKey(context);
    for (let isWalked = !end; end && !isWalked; ) {
      const start = performance.now();
      const range = await findRange(relation, context, { after: verified.after, end, limit: size.limit });
      if (range) await lookInto(range, relation, verified, error, context);
      isWalked = !range || range.last;
      size.observe(range?.rows ?? 0, 0, performance.now() - start);
      await yieldToEventLoop();
      if (!isWalked && context.sliceOver.aborted) return false;
    }
    found.push(0);
    verified.after = null;
  }
  return true;
}

async function lookInto(range: FoundRange, relation: Relation, verified: Verified, error: string, context: Context) {
  const { keyset } = relation;
  const { found, listed } = verified;
  const matching = within(relation, range.condition);
  const count = await relation.count(context, matching, range.values);
  const room = Math.min(count, MOST_LISTED - listed.length);
  const first = () => `SELECT ${keyset.selection} ${relation.from(matching)} ${relation.first(room, context)}`;
  for (const row of room > 0 ? await relation.query(context, first(), range.values) : []) {
    const key = JSON.parse(lenientJson(keyset.named(keyset.keyOf(row))));
    listed.push({ position: listed.length + 1, record: { table: relation.table.name, key }, error });
  }
  found.push(Number(found.pop()) + count);
  verified.after = range.through;
}

/** In words. Undefined if no row was found. */
export function findingsIn({ found }: Verified, verifications: readonly Verification[]): string | undefined {
  const findings = verifications.flatMap(({ table, none }, index) =>
    found[index] ? `${counted(Number(found[index]), "row")} of '${table}' where ${none.trim()}` : [],
  );
  return findings.join(", and ") || undefined;
}
