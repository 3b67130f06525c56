import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { either } from "../etl/support.js";
import { useUndo } from "../etl/undo/support.js";
import { onSqlServer } from "../support/harness.js";
import { cli, fromRoot } from "../support/processes.js";

const scratch = useUndo();
const HEADING = "From a new column to `NOT NULL`";

test("a column goes from added to NOT NULL across two releases, beside a live writer", async () => {
  const table = await scratch.numbered("Id int NOT NULL PRIMARY KEY, Total int, Tax int", 2000, (n) => `${n}, ${n}, 1`);
  const section = readFileSync(fromRoot("docs/migrations.md"), "utf8").split(HEADING)[1];
  const [code, shell] = ["ts", "sh"].map((kind) => section.split(`\`\`\`${kind}\n`)[1].split("```")[0].trim());
  expect(`${code}\n${shell}`.split("\n").length).toBeLessThan(25);
  const module = join(scratch.folder, "migrations.mjs");
  writeFileSync(
    module,
    code.replaceAll("Orders", table).replace('"spillway"', JSON.stringify(fromRoot("dist/shared/index.js"))),
  );
  const [run, gate] = shell.split("\n").map((line) => async () => {
    const args = line.split("#")[0].trim().split(" ").slice(1);
    return (await cli({ ...scratch.env, SPILLWAY_PROCESSORS: module }, ...args)).code;
  });

  await scratch.execute(`ALTER TABLE ${table} ADD Net int NULL`);
  const writer = { writesNet: false, isOver: false, rows: 2000 };
  const writing = (async () => {
    while (!writer.isOver) {
      const [id, old] = [++writer.rows, 1 + ((writer.rows * 37) % 2000)];
      const [net, oldNet] = writer.writesNet ? [id - 2, "Total + 1 - Tax"] : ["NULL", "NULL"];
      await scratch.execute(
        `INSERT INTO ${table} VALUES (${id}, ${id}, 2, ${net})`,
        `UPDATE ${table} SET Total = Total + 1, Net = ${oldNet} WHERE Id = ${old}`,
      );
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
  })();
  try {
    expect(await gate()).toBe(1);
    writer.writesNet = true;
    expect([await run(), await gate()]).toEqual([0, 0]);
    // Babelfish cannot make a column NOT NULL.
    const isBabelfish = onSqlServer && /Babelfish/.test((await scratch.column("SELECT @@VERSION"))[0]);
    const requiring = either("ALTER COLUMN Net int NOT NULL", "ALTER COLUMN Net SET NOT NULL");
    await scratch.execute(`ALTER TABLE ${table} ${isBabelfish ? "ADD CHECK (Net IS NOT NULL)" : requiring}`);
  } finally {
    writer.isOver = true;
    await writing;
  }
  expect([writer.rows > 2000, await scratch.count(`${table} WHERE Net = Total - Tax`)]).toEqual([true, writer.rows]);
});
