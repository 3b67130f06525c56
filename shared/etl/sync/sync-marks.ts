import { z } from "zod";
import type { Context } from "../../processor/context.js";
import type { Key } from "../tables/keyset.js";
import { keySchema } from "./cursor.js";

/** What a sync knows of one table once a run has ended. */
export const markSchema = z.strictObject({
  /** How far its changes have been read. With null, the next run compares. */
  mark: z.string().nullable(),
  comparedAt: z.iso.datetime(),
  /** The keys of the rows that the copy has refused. */
  refused: z.array(keySchema.unwrap()).optional(),
});
export type Mark = z.output<typeof markSchema>;

/** Each table goes by the digest of its subject, so a mark is never used for other rows than it was made for. */
const stateSchema = z.strictObject({ asOf: z.string(), tables: z.record(z.string(), markSchema) });
export type SyncState = z.output<typeof stateSchema>;

/** Any other state is as good as none, since a comparison needs none. */
export const savedMarks = ({ state }: Context): SyncState["tables"] => stateSchema.safeParse(state).data?.tables ?? {};

/** In characters, for all of a run's tables. */
const ROOM_FOR_KEYS = 8000;

export function noteRefused(marks: (Mark | null)[], table: number, key: Key): void {
  const own = marks[table];
  if (!own?.mark) return;
  own.refused = [...(own.refused ?? []), key];
  if (JSON.stringify(marks.map((each) => each?.refused)).length > ROOM_FOR_KEYS)
    marks[table] = { mark: null, comparedAt: own.comparedAt };
}

/**
 * The tables into which a run has inserted rows with a NULL that is not theirs. Neither a stamp nor a key shows those,
 * so if that run never ends, the next must compare. A checkpoint would come too late to say so.
 */
export class Unfinished {
  readonly #ledger;

  constructor(context: Context) {
    this.#ledger = context.ledger("unfinished syncs");
  }

  async has(subject: string): Promise<boolean> {
    return (await this.#ledger.read([subject])).size > 0;
  }

  async add(subject: string): Promise<void> {
    await this.#ledger.add(subject, true);
  }

  delete(subject: string): Promise<void> {
    return this.#ledger.delete(subject);
  }
}
