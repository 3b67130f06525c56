import { counted } from "../../basics/text.js";
import type { Context } from "../../processor/context.js";
import { summed } from "../../processor/table-changes.js";
import { bytesARow } from "../tables/kept/undo-log.js";
import { mayInsertIdentity } from "../tables/open.js";
import { countRows } from "../tables/temporary.js";
import type { Counter } from "./action.js";
import type { Family } from "./family.js";
import { valuesToRestore } from "./family.js";
import { Going } from "./going.js";

export async function countPurge(family: Family, context: Context): Promise<Counter> {
  const going = await Going.none(family, context);
  return {
    async add(condition, values) {
      await going.add(condition, values);
      const [own, ...others] = (await going.count()).map(({ change }) => change);
      return own ? [own, ...summed(others)] : [];
    },

    async findObstacle() {
      for (const { table, links, condition } of going.staying(family.blocking)) {
        const rows = await countRows(context, `${table.quoted} WHERE ${condition}`);
        const parent = links[0]?.parent;
        const wayOn = going.memberOf(table)
          ? "Choose those too, or change them first"
          : "To delete those too, name the table in `children`";
        if (rows > 0)
          return `${counted(rows, "row")} of '${table.name}' that would stay ${rows === 1 ? "refers" : "refer"} to rows of '${parent?.name}' that would go. ${wayOn}.`;
      }
      return undefined;
    },

    /** The members come first, in their order. */
    async describeUndo(tables) {
      let undoBytes = 0;
      const notes: string[] = [];
      for (const [index, member] of family.members.entries()) {
        const { table, key = [], archive } = member;
        const each = await bytesARow(context, table, { k: key, b: valuesToRestore(member).kept });
        undoBytes += Math.round(Number(tables[index]?.rows) * each * (archive ? 2 : 1));
        if (!(await mayInsertIdentity(table, context)))
          notes.push(`Undoing it needs the ALTER permission on ${table.name}, which this login lacks.`);
      }
      return { undoBytes, notes };
    },
  };
}
