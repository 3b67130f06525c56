import { setTimeout } from "node:timers/promises";
import { defineProcessor, tableSink } from "../../dist/shared/index.js";

const LINES_EACH = 2;
/** Only the table refuses it, so it is found while the load is being published. */
const BAD_ID = 13;

export const replaceProcessor = () =>
  defineProcessor({
    recordType: "Replace",
    source: {
      fetch({ cursor, limit, parameters: { size, edition } }) {
        const [from, to] = [Number(cursor), Math.min(size, Number(cursor) + limit)];
        const lines = Array(LINES_EACH).fill({ Edition: edition });
        const records = Array.from({ length: to - from }, (_, index) => ({
          Number: from + index + 1,
          Edition: edition,
          lines,
        }));
        return { records, nextCursor: to < size ? String(to) : null };
      },
    },
    sink: ({ parameters: { table, lines } }) =>
      tableSink({ table, mode: "replace", children: { lines: { table: lines, on: "Above" } } }),
    ...{ maxRejected: 1, maxRecordsPerSecond: 300 },
  });

/** Replaces a table and its lines again and again, beside a reader that must only ever see one edition, whole. */
export function replacedTable({ scratch, queue, randomStream }) {
  const { database, engine } = scratch;
  const [table, lines] = [scratch.table("Replaced"), scratch.table("ReplacedLines")];
  const own = { name: "Replace", problems: [], tally: { tasks: 0, reads: 0 } };
  const work = randomStream("Replace work");
  const contentOf = ({ size, edition }) => {
    const rows = LINES_EACH * (size - 1);
    return JSON.stringify(size ? [rows, rows, edition, edition] : [0, 0, null, null]);
  };

  async function read() {
    const [row] = await database.query(
      `SELECT COUNT(*) AS a, COUNT(l.Above) AS b, MIN(t.Edition) AS c, MAX(l.Edition) AS d
       FROM ${table} t LEFT JOIN ${lines} l ON l.Above = t.Id`,
    );
    own.tally.reads++;
    return JSON.stringify(Object.values(row));
  }

  return Object.assign(own, {
    async create() {
      const id = engine === "sqlite" ? "INTEGER PRIMARY KEY" : "int IDENTITY PRIMARY KEY";
      await database.query(`CREATE TABLE ${table} (Id ${id}, Number int CHECK (Number <> ${BAD_ID}), Edition int)`);
      await database.query(`CREATE TABLE ${lines} (Above int NOT NULL REFERENCES ${table} (Id), Edition int)`);
    },

    async run({ enough, giveUp }) {
      let old = contentOf({});
      do {
        const parameters = { table, lines, size: 20 + work(100), edition: ++own.tally.tasks };
        const id = await queue.enqueue("Replace", { parameters, priority: 1, maxAttempts: 10_000 });
        const fresh = contentOf(parameters);
        for (let state; state !== "completed"; await setTimeout(engine === "sqlite" ? 10 : 200)) {
          ({ state } = await queue.get(id));
          if (state === "failed" || giveUp.aborted) return own.problems.push(`Replace task ${id} is ${state}`);
          const seen = await read();
          if (seen === fresh) old = fresh;
          else if (seen !== old || state === "completed")
            return own.problems.push(
              `beside Replace task ${id}, which is ${state}, a reader saw ${seen}, and not ${fresh}`,
            );
        }
      } while (!enough.aborted);
    },
  });
}
