import type { Context } from "../../processor/context.js";
import type { Facts, OpenContext } from "../../processor/lifecycle.js";
import type { Steps } from "../../processor/steps.js";
import { perClaim } from "../parts/per-claim.js";
import { databaseFor, limitsFor, requireToRun } from "../tables/open.js";
import { TableWatch } from "../tables/table-watch.js";
import type { Creation } from "./create/statements.js";
import { placeOf } from "./databases.js";
import { Mender } from "./mend/mender.js";
import { countRows, openedFor, previewOn } from "./run/parts.js";
import { type SyncPolicy, SyncStep } from "./sync-run.js";
import { openSyncedTables, type SyncedTable, type SyncedTables } from "./synced-tables.js";

/** So that a cursor and a state can hold what they need of each. */
export const MOST_SYNCED_TABLES = 250;

/** Steps that make the copies of these tables equal to them. The tables share one database, and so do the copies. */
export function syncSteps(
  tables: readonly SyncedTable[],
  policy: SyncPolicy,
  factsIn?: (context: Context) => Facts,
): Steps {
  const { with: copy } = tables[0] as SyncedTable;
  const open = async (context: Context) => {
    const { tables: opened, creation } = await openSyncedTables(tables, policy.create ?? false, context);
    const updated = opened?.set.members.map(({ table }) => table) ?? [];
    return {
      tables: opened,
      creation,
      mender: opened && new Mender(opened.set),
      watch: new TableWatch(copy, { updated }),
    };
  };
  const claimOf = perClaim(async (context) => ({
    ...(await open(context)),
    opening: undefined as OpenContext | undefined,
  }));

  async function create({ statements, notes }: Creation, context: Context): Promise<void> {
    const database = databaseFor(copy, context);
    const make = async () => {
      for (const sql of statements)
        await database.use((connection, limits) => connection.script(sql, limits), limitsFor(context));
    };
    await requireToRun(
      database,
      () => database.transaction(make),
      `${placeOf("copy", copy, context)}, the copy cannot be made`,
    );
    for (const note of notes) context.log.info(note);
  }

  return {
    title: `Sync ${tables.map(({ table }) => table).join(", ")}`,
    transactional: false,
    ...countRows(tables),

    lifecycle: {
      /** Whatever has changed about its tables, a sync can begin again. */
      async open(context) {
        const claim = await claimOf(context);
        claim.opening = context;
        const { mostRecords, startOver } = await openedFor(context);
        const { changed } = await claim.watch.open(context);
        const isUnmade = claim.creation && context.cursor !== null ? "Its copy lacks a table or a column." : undefined;
        const kept = claim.tables?.set.members[0]?.pair.opened.kept;
        const words = { listed: "Refused rows", nothing: "The copy was equal already." };
        return { mostRecords, kept, words, options: factsIn?.(context), startOver: startOver ?? changed ?? isUnmade };
      },
      flush: async (context) => (await claimOf(context)).watch.flush(context),
    },

    async step(context) {
      const claim = await claimOf(context);
      if (claim.creation) {
        await create(claim.creation, context);
        Object.assign(claim, await open(context));
        if (claim.opening) await claim.watch.open(claim.opening);
      }
      return new SyncStep(claim.tables as SyncedTables, claim.mender as Mender, policy, context).take();
    },

    async forecast(context) {
      const { creation } = await claimOf(context);
      const { count } = countRows(tables);
      if (!creation) return undefined;
      const rows = (await count?.(context)) ?? 0;
      return { tables: [{ table: copy.table, action: "insert", rows, exact: false }], notes: creation.notes };
    },

    async preview(context, wanted) {
      const { tables: opened } = await claimOf(context);
      if (!opened) return { nextCursor: null, readCount: 0, completedCount: 0, changes: [] };
      return { ...(await previewOn(opened.set, context, wanted)), findings: [] };
    },
  };
}
