import { digestOf } from "../../basics/digest.js";
import { lenientJson } from "../../basics/json.js";
import type { Context } from "../../processor/context.js";
import type { ComparedTable } from "./compared-table.js";
import type { TablePair } from "./table-pair.js";

/* What all syncs and mends of one copy remember from run to run, whatever their record types. */

const ledgerIn = (context: Context) => context.ledger("copies");

const tableOf = ({ walked }: ComparedTable, context: Context) => [
  walked.databaseIn(context).driver.address,
  walked.table.identity,
];

/** Which rows of the table count. */
export function selectionOf({ walked: { described, values } }: ComparedTable): string {
  const used = Object.entries(values).filter(([name]) => described.named.has(name.toLowerCase()));
  return digestOf(lenientJson([described.where?.spelling, used]), 16);
}

/** Whether this source has filled this copy under `others` than its present `where`. */
export async function selectionsOf({ original, copy }: TablePair, context: Context) {
  const key = `selections ${digestOf(lenientJson([tableOf(original, context), tableOf(copy, context)]))}`;
  const known = ((await ledgerIn(context).read([key])).get(key) ?? []) as string[];
  const own = selectionOf(original);
  return {
    others: known.some((selection) => selection !== own),
    async noteOwn() {
      if (known.length < 2 && !known.includes(own)) await ledgerIn(context).set(key, [...known, own]);
    },
  };
}

/** A run that may not delete has still inserted. Those rows must not count toward what the next one may delete. */
export class RefusedDeletion {
  readonly #key: string;

  constructor(
    { copy }: TablePair,
    private readonly context: Context,
  ) {
    this.#key = `refused ${digestOf(lenientJson([tableOf(copy, context), selectionOf(copy)]))}`;
  }

  /** The rows that the copy had before it. Infinity if none was refused. */
  async rowsThen(): Promise<number> {
    return Number((await ledgerIn(this.context).read([this.#key])).get(this.#key) ?? Infinity);
  }

  note(rows: number): Promise<void> {
    return ledgerIn(this.context).set(this.#key, rows);
  }

  async forget(): Promise<void> {
    if ((await this.rowsThen()) < Infinity) await ledgerIn(this.context).delete(this.#key);
  }
}
