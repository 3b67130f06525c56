import { defineMigration, updateRows } from "../../../shared/index.js";
import { useUndo } from "../../etl/undo/support.js";

/** A scratch database, with short ways to run migrations on a table of accounts. */
export function useMigrations() {
  const scratch = useUndo();
  return Object.assign(scratch, {
    host: (migrations, settings) =>
      scratch.queue([], { migrations, producerBatchSize: 7, maxAttempts: 1, ...settings }),

    /** The balances that the table has. Each migration adds its digit to them, so they spell out what ran, and in which order. */
    balances: (table) => scratch.column(`SELECT DISTINCT Balance FROM ${table} ORDER BY Balance`),

    /** The state of each migration afterwards. */
    async migrate(queue, name, options) {
      await queue.startMigrations(name, options);
      await queue.drain();
      return statesOf(queue);
    },
  });
}

export const appending = (table, digit, more) =>
  defineMigration({
    name: `m${digit}`,
    steps: updateRows({ table, set: `Balance = Balance * 10 + ${digit}` }),
    ...more,
  });

export const statesOf = async (queue) => (await queue.listMigrations()).items.map(({ state }) => state);
export const viewOf = async (queue, name) => (await queue.listMigrations()).items.find((item) => item.name === name);

/** A throttle that fails its task once that has taken so many steps, for as long as `failing.isOn`. */
export function failingAfter(steps) {
  let asked = 0;
  const failing = {
    isOn: true,
    throttle() {
      if (failing.isOn && asked++ >= steps) throw new Error("A planned failure.");
    },
  };
  return failing;
}
