import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Page, Source } from "../../processor/parts.js";
import { OptionRules, READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { openTableRelation } from "../tables/open-relation.js";
import { fieldsOf } from "../tables/reader.js";
import type { TableSourceOptions } from "../tables/source.js";
import { readingOptions } from "../tables/source.js";
import type { WalkedPage } from "../tables/walk.js";
import { columnsFact } from "../tables/walk.js";
import { fieldTypesOf } from "../values/field-types.js";
import { type ChangedByOptions, Changes, changeWalkSchema } from "./changes.js";
import { parseCursor } from "./cursor.js";
import { copyOf, copySchema, savedMark, subjectOf, subjectSchema } from "./saved-mark.js";

export interface ChangeSourceOptions extends TableSourceOptions, ChangedByOptions {}

export const changeSourceRules = new OptionRules(
  "changeSource",
  z.strictObject({ ...readingOptions, changedBy: z.string().min(1), overlapMilliseconds: z.int().min(0).optional() }),
  // A run keeps the window that it began with.
  ["values", "lock", "overlapMilliseconds"],
);

const runSchema = changeWalkSchema.extend({ subject: subjectSchema, copy: copySchema.optional() });
type SyncRun = z.output<typeof runSchema>;

/** Gives every row at first, and in each later run those that have changed since. It needs `exclusive`. */
export function changeSource<Item = Row>(options: ChangeSourceOptions): Source<NoInfer<Item>> {
  changeSourceRules.check(options);
  const claimOf = perClaim((context) => openChanges(options, context));

  async function begin(context: Context): Promise<SyncRun> {
    const { subject, changes, target } = await claimOf(context);
    const { copy, isNew } = target;
    if (isNew)
      context.log.warn(
        `Task ${context.taskId} reads all of '${subject.table}', because its copy is not the one that the last run wrote to.`,
      );
    const mark = isNew ? null : savedMark(subject, changes.column, context);
    return { subject, ...(await changes.begin(mark, context)), copy };
  }

  return {
    batchSize: READY_BATCH_SIZE,
    digest: changeSourceRules.digestOf(options),
    title: options.table,

    lifecycle: {
      async open(context) {
        const { changes, subject, columns, types, target } = await claimOf(context);
        const { walk } = changes;
        Object.assign(target, await copyOf(context));
        changes.warnIfUnindexed(context);
        const facts = walk.relation.facts(
          changeSourceRules,
          { ...options, changedBy: undefined, columns: columnsFact(options, columns, context) },
          context,
        );
        const identity = { ...facts.identity, changedBy: subject.changedBy };
        return {
          ...(await walk.open(context)),
          ...facts,
          identity,
          columns,
          types,
          kept: walk.kept,
          repeatsRecords: true,
          words: { nothing: "No row had changed." },
        };
      },
      flush: async (context) => (await claimOf(context)).changes.walk.watch.flush(context),
    },

    async fetch(context): Promise<Page<Item> & WalkedPage> {
      const { changes, subject } = await claimOf(context);
      const run =
        context.cursor === null ? await begin(context) : parseCursor("changeSource", runSchema, context.cursor);
      // A run that a deployment has changed halfway vouches for neither selection, so the next reads every row.
      if (!isDeepStrictEqual(run.subject, subject)) run.window.mark = null;
      const { records, last, ahead } = await changes.page(run, context);
      const key = changes.walk.relation.keyset.columns.map(({ name }) => name);
      const page = { records: records as Item[], key, walk: changes.walk, ahead };
      if (last) return { ...page, nextCursor: JSON.stringify({ ...run, after: last }) };
      // Only now: a run that never ends must leave the next one all of its window.
      const nextState = { ...run.subject, mark: run.window.mark, ...(run.copy && { copy: run.copy }) };
      return { ...page, nextCursor: null, nextState };
    },
  };
}

async function openChanges(options: ChangeSourceOptions, context: Context) {
  if (context.exclusiveKey === undefined)
    throw unrecoverable(
      "changeSource keeps its mark in the state, which needs `exclusive`. Set exclusive: true on the processor.",
    );
  const opened = await openTableRelation(options, context);
  const { relation } = opened;
  const fields = fieldsOf(relation.table, options.columns);
  const columns = fields.map(({ name }) => name);
  const changes = new Changes("changeSource", opened, fields, options, context);
  const read = { changedBy: changes.changedBy, columns, where: options.where, values: relation.values };
  const target: Awaited<ReturnType<typeof copyOf>> = {};
  return { target, changes, columns, types: fieldTypesOf(fields), subject: await subjectOf(relation, read, context) };
}
