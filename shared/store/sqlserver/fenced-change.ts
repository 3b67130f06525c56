import type { Values } from "../../database/driver.js";
import type { Statement } from "../../processor/steps.js";

/** The claim's part of the request. It reads `@readCount`, `@completedCount` and `@droppedCount`. */
interface ClaimsPart {
  /** Changes one row if the claim still has its task, and none otherwise. */
  fenced: string;
  afterwards: string[];
  status: string;
  values: Values;
}

/** The step's own values may have any other name. */
const apart = (sql: string) => sql.replace(/(?<!@)@(?=\w)/g, "@spillway_claim_");

/**
 * One request that commits a step's statement only if its checkpoint passes the fence. It gives the counts, and then
 * the status. XACT_ABORT ends it at a cancel or at an error in compiling, and CATCH at a trigger's RAISERROR.
 */
export function fencedChange(
  { sql, values, around, recount }: Statement,
  claim: ClaimsPart,
): { text: string; values: Values } {
  const [read, changed, dropped] = ["@readCount", "@completedCount", "@droppedCount"].map(apart);
  const [before, after] = around ? [`${around.before};`, `${around.after};`] : ["", ""];
  const recounting =
    recount && `IF ${changed} <> ${read} SET ${read} = (${recount.sql})${recount.removes ? ` + ${changed}` : ""};`;
  const text = `SET XACT_ABORT ON;
    BEGIN TRY
      BEGIN TRANSACTION; ${before}
      ${sql}
      ;SET ${changed} = @@ROWCOUNT; ${after}
      ${recounting ?? ""}
      SET ${dropped} = CASE WHEN ${read} > ${changed} THEN ${read} - ${changed} ELSE 0 END;
      ${apart(claim.fenced)};
      IF @@ROWCOUNT = 1 BEGIN ${[...claim.afterwards.map(apart), "COMMIT TRANSACTION"].join(";\n")}; END ELSE ROLLBACK TRANSACTION;
    END TRY
    BEGIN CATCH
      IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION; ${after}
      THROW;
    END CATCH;
    SELECT ${read} AS ReadCount, ${changed} AS CompletedCount;
    ${apart(claim.status)};`;
  const claims = Object.entries(claim.values).map(([name, value]) => [apart(`@${name}`).slice(1), value]);
  return { text, values: { ...values, ...Object.fromEntries(claims) } };
}
