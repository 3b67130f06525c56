import { describe, expect, test } from "vitest";
import { copyRows, deleteRows, updateRows } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { either } from "../support.js";
import { useUndo } from "../undo/support.js";
import { bare } from "./support.js";

const scratch = useUndo();
const KEY = "Id int NOT NULL PRIMARY KEY";

describe("rows that need each other are taken in an order that works:", () => {
  test.each([
    ["a later row", (n) => (n === 30 ? "NULL" : 30)],
    ["the next row, in a circle", (n) => (n % 30) + 1],
  ])("copies that each refer to %s", async (_, bossOf) => {
    const table = await scratch.numbered(`${KEY}, Boss int`, 30, (n) => `${n}, ${bossOf(n)}`);
    const into = scratch.table(`${bare(table)}Copy`);
    await scratch.execute(`CREATE TABLE ${into} (${KEY}, Boss int REFERENCES ${into} (Id))`);
    const { task } = await scratch.take(copyRows({ table, into }));
    expect([task.completedCount, await scratch.rows(into)]).toEqual([30, await scratch.rows(table)]);
  });

  test("a purge of two tables whose rows form one circle, over several ranges", async () => {
    const [table, kids] = [scratch.table("Ring"), scratch.table("RingKids")];
    await scratch.execute(
      `CREATE TABLE ${table} (${KEY}, Favourite int${either("", ` REFERENCES ${kids} (Id)`)})`,
      `CREATE TABLE ${kids} (${KEY}, Above int NOT NULL REFERENCES ${table} (Id))`,
      ...either([`ALTER TABLE ${table} ADD CONSTRAINT Ringing FOREIGN KEY (Favourite) REFERENCES ${kids} (Id)`], []),
    );
    await scratch.insert(
      table,
      range(25).map((n) => `${n}, NULL`),
    );
    await scratch.insert(
      kids,
      range(25).map((n) => `${n}, ${n}`),
    );
    await scratch.execute(`UPDATE ${table} SET Favourite = Id % 20 + 1 WHERE Id <= 20`);
    const { task } = await scratch.take(deleteRows({ table, where: "Id <= 20", children: "all" }));
    expect([task.state, await scratch.count(table), await scratch.count(kids)]).toEqual(["completed", 5, 5]);
    await scratch.execute(...either([`ALTER TABLE ${table} DROP CONSTRAINT Ringing`], []));
  });

  test("an archive gets a reference that an earlier range would have cleared", async () => {
    const table = await scratch.numbered(KEY, 20, String);
    const kids = await scratch.numbered(
      `${KEY}, Above int REFERENCES ${table} (Id), Editor int REFERENCES ${table} (Id) ON DELETE SET NULL`,
      20,
      (n) => `${n}, ${n}, ${n % 2 ? 1 : 20}`,
    );
    await scratch.index(kids, "Above");
    const archiveTo = await scratch.createTable("Id int, Above int, Editor int");
    const before = await scratch.rows(kids);
    await scratch.take(deleteRows({ table, where: "1 = 1", children: [{ table: kids, on: "Above", archiveTo }] }));
    expect(await scratch.rows(archiveTo)).toEqual(before);
  });
});

describe("a task's own change to a row that is still to come is no conflict:", () => {
  async function withTrigger(event) {
    const table = await scratch.numbered(`${KEY}, Later int, Dirty int, V int`, 30, (n) => `${n}, ${n + 10}, 1, 0`);
    const name = scratch.table(`${bare(table)}Marks`);
    const marking = `UPDATE ${table} SET Dirty = Dirty + 1 WHERE Id`;
    const guard = event === "UPDATE" ? "IF UPDATE(V)" : "";
    await scratch.execute(
      either(
        `CREATE TRIGGER ${name} ON ${table} AFTER ${event} AS BEGIN ${guard} ${marking} IN (SELECT Later FROM deleted) END`,
        `CREATE TRIGGER ${name} AFTER ${event}${guard && " OF V"} ON ${table} BEGIN ${marking} = OLD.Later; END`,
      ),
    );
    return table;
  }

  test("by a trigger", async () => {
    const table = await withTrigger("UPDATE");
    const { task } = await scratch.take(updateRows({ table, set: "V = 1", where: "Dirty > 0" }));
    expect([task.rejectedCount, await scratch.count(`${table} WHERE V = 1`)]).toEqual([0, 30]);
  });

  test("a purge cannot tell such a change from the application's, and stops", async () => {
    const { task } = await scratch.take(deleteRows({ table: await withTrigger("DELETE"), where: "Dirty > 0" }));
    expect(task).toMatchObject({ state: "failed", lastError: { message: expect.stringContaining("by a trigger") } });
  });

  test.runIf(either(false, true))("by a cascade within its table", async () => {
    await scratch.execute(
      `CREATE TABLE Tree (${KEY}, Code text UNIQUE, Above text REFERENCES Tree (Code) ON UPDATE CASCADE)`,
    );
    await scratch.insert(
      "Tree",
      range(30).map((n) => `${n}, 'C${n}', 'C${Math.ceil(n / 2)}'`),
    );
    await scratch.take(updateRows({ table: "Tree", set: "Code = lower(Code)", where: "Above IS NOT NULL" }));
    expect(await scratch.count("Tree WHERE Code = lower(Code) AND Above = lower(Above)")).toBe(30);
  });
});
