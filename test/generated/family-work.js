// Each change to a family of tables, beside its reference: what plain statements leave in a twin of that family.
import { COLUMNS } from "./family.js";

/*
 * Each function gives:
 * - definition(family, options): the processor's fields.
 * - reference(twin): it rejects where the database refuses the change, and otherwise gives the counts by table and
 *   action, and the rows that an undo must find unchanged: their table, their ids and a column that was written.
 */

const ids = async (twin, table, condition) =>
  (await twin.run(`SELECT Id FROM $${table} WHERE ${condition}`)).map(({ Id }) => Id);
const among = (column, some) => `${column} IN (${[0, ...some]})`;

function update({ updateRows }, { where, set: [column, value] }) {
  return {
    definition: (family, options) => ({
      steps: updateRows({ ...options, where: family.sql(where), set: family.sql(`${column} = ${value}`) }),
    }),
    async reference(twin) {
      const chosen = await ids(twin, "Parents", where);
      // Without the join, SQLite lets a subquery see the rows that the statement has already changed.
      await twin.run(`UPDATE $Parents SET ${column} = fresh.Fresh
        FROM (SELECT Id AS Its, ${value} AS Fresh FROM $Parents WHERE ${where}) fresh WHERE fresh.Its = $Parents.Id`);
      return { counts: { "update Parents": chosen.length }, written: { table: "Parents", ids: chosen, column } };
    },
  };
}

function copy({ copyRows }, { where }) {
  return {
    definition: (family, options) => ({
      steps: copyRows({ ...options, where: family.sql(where), into: family.name("OldParents") }),
    }),
    async reference(twin) {
      const chosen = await ids(twin, "Parents", where);
      await twin.run(`INSERT INTO $OldParents SELECT ${COLUMNS.Parents} FROM $Parents WHERE ${among("Id", chosen)}`);
      return { counts: { "insert OldParents": chosen.length }, written: { table: "OldParents", ids: chosen } };
    },
  };
}

function purge({ deleteRows }, { where, children, archive }) {
  return {
    definition: (family, options) => ({
      steps: deleteRows({
        ...options,
        where: family.sql(where),
        children: children ? "all" : undefined,
        archiveTo: children && archive ? family.data.scratch.table("Old{table}") : undefined,
      }),
    }),
    async reference(twin) {
      const { up, kids, toys } = twin.schema;
      const goes = (rule) => rule === "CASCADE" || (children && rule === "NO ACTION");
      const going = { Parents: await ids(twin, "Parents", where) };
      for (let known = -1; up === "CASCADE" && known < going.Parents.length; ) {
        known = going.Parents.length;
        going.Parents = await ids(twin, "Parents", `${among("Id", going.Parents)} OR ${among("Up", going.Parents)}`);
      }
      going.Kids = goes(kids) ? await ids(twin, "Kids", among("Above", going.Parents)) : [];
      going.Toys = goes(toys) ? await ids(twin, "Toys", among("Above", going.Kids)) : [];
      const cleared = async (rule, table, column, above) =>
        rule === "SET NULL"
          ? (await ids(twin, table, `${among(column, above)} AND NOT ${among("Id", going[table])}`)).length
          : 0;
      const counts = {
        "update Parents": await cleared(up, "Parents", "Up", going.Parents),
        "update Kids": await cleared(kids, "Kids", "Above", going.Parents),
        "update Toys": await cleared(toys, "Toys", "Above", going.Kids),
      };
      for (const [table, some] of Object.entries(going)) {
        counts[`delete ${table}`] = some.length;
        if (!children || !archive) continue;
        counts[`archive Old${table}`] = some.length;
        await twin.run(`INSERT INTO $Old${table} SELECT ${COLUMNS[table]} FROM $${table} WHERE ${among("Id", some)}`);
      }
      await twin.run(`UPDATE $Parents SET Favourite = NULL WHERE ${among("Id", going.Parents)}`);
      for (const table of ["Toys", "Kids", "Parents"])
        await twin.run(`DELETE FROM $${table} WHERE ${among("Id", going[table])}`);
      return { counts };
    },
  };
}

/** Upserts every kid's id as a parent. Some come twice, in different pages. */
function upsert({ tableSource, tableSink }, { schema }) {
  // A row that the task has added is a conflict once a trigger has written to it again.
  const comesTwice = (Id) => Id % 4 === 0 && schema.trigger !== "stamp";
  const outputs = ({ Id, N }) => [
    { Id, N, Price: 1 },
    ...(comesTwice(Id) ? [{ Id: Id - 3, N: N + 10, Price: 2 }] : []),
  ];
  return {
    definition: (family, { undo }) => ({
      source: tableSource({ table: family.name("Kids") }),
      transform: outputs,
      sink: tableSink({ table: family.name("Parents"), mode: "upsert", undo }),
    }),
    isLoad: true,
    async reference(twin) {
      const there = new Set(await ids(twin, "Parents", "1 = 1"));
      const records = (await twin.run("SELECT Id, N FROM $Kids ORDER BY Id")).flatMap(outputs);
      for (const { Id, N, Price } of records) {
        await twin.run(
          there.has(Id)
            ? `UPDATE $Parents SET N = ${N}, Price = ${Price} WHERE Id = ${Id}`
            : `INSERT INTO $Parents (Id, N, Price) VALUES (${Id}, ${N}, ${Price})`,
        );
        there.add(Id);
      }
      return {
        written: {
          table: "Parents",
          ids: records.map(({ Id }) => Id),
          column: "N",
          twice: records.flatMap(({ Id }) => (comesTwice(Id) ? Id - 3 : [])),
        },
      };
    },
  };
}

export const CHANGES = { update, copy, purge, upsert };
