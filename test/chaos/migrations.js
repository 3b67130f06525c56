import { setTimeout } from "node:timers/promises";
import { defineMigration, updateRows } from "../../dist/shared/index.js";
import { numbersUpTo } from "../support/numbers.js";

/** A small server gets through far fewer. */
const COUNTS = { sqlite: 999, sqlserver: 60 };
const ROWS = 120;
const MODULUS = 1_000_003;

/** No two of them commute, and none may be repeated. */
export function chaosMigrations(ledger, engine) {
  const table = `${ledger}Migrated`;
  return Array.from({ length: COUNTS[engine] }, (_, index) =>
    defineMigration({
      name: `m${index}`,
      steps: updateRows({ table, set: `N = (N * 31 + ${index + 1}) % ${MODULUS}` }),
      verify: { table, none: "N < 0" },
      ...{ maxRecordsPerSecond: 300, maxAttempts: 10_000 },
    }),
  );
}

/** Starts the next few migrations again and again, twice at once, as two pipelines would. */
export function migratedTable({ scratch, queue }) {
  const { database } = scratch;
  const table = `${scratch.table("Ledger")}Migrated`;
  const own = { name: "Migrations", problems: [], tally: { done: 0 } };

  async function runUpTo(name, giveUp) {
    while (!giveUp.aborted) {
      const [{ items }] = await Promise.all([queue.startMigrations(name), queue.startMigrations(name)]);
      if (items.find((item) => item.name === name).state === "done") return true;
      // Ahead of the workflows, or they would spend most of the run waiting behind them.
      for (const { taskId } of items.filter(({ taskId, state }) => taskId && state !== "done"))
        await queue.tune(taskId, { priority: 1 }).catch((error) => error.code === "conflict" || Promise.reject(error));
      await setTimeout(500);
    }
    return false;
  }

  return Object.assign(own, {
    async create() {
      await database.query(`CREATE TABLE ${table} (Id int NOT NULL PRIMARY KEY, N int NOT NULL)`);
      await database.execute(`INSERT INTO ${table} SELECT n, 0 FROM ${numbersUpTo(ROWS)}`);
    },

    async run({ enough, giveUp }) {
      const { tally, problems } = own;
      let expected = 0;
      do {
        const next = tally.done + 3;
        if (!(await runUpTo(`m${next - 1}`, giveUp))) return problems.push(`migration m${next - 1} never ended`);
        while (tally.done < next) expected = (expected * 31 + ++tally.done) % MODULUS;
        const [{ n }] = await database.query(`SELECT COUNT(*) AS n FROM ${table} WHERE N = ${expected}`);
        if (n !== ROWS)
          return problems.push(`after ${next} migrations, ${ROWS - n} rows have missed, repeated or reordered one`);
      } while (!enough.aborted && tally.done < COUNTS[scratch.engine]);
    },
  });
}
