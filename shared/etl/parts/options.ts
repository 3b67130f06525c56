import { z } from "zod";
import { describeProblems, problemsOf, unrecoverable } from "../../basics/errors.js";

/** The records a fetch and a write that spread a page's fixed costs well, at little memory. */
export const READY_BATCH_SIZE = 1000;

export const textFormatOptions = {
  dateOrder: z.enum(["dmy", "mdy"]).optional(),
  dateFormat: z
    .string()
    .refine(
      (pattern) => /^(?=.*y)(?=.*M)(?=.*d)[^YD]*$/.test(pattern.replace(/'[^']*'/g, "")),
      "Expected a pattern with d, M and y, such as dd.MM.yy",
    )
    .optional(),
  decimalSeparator: z.enum([".", ","]).optional(),
};

export function checkOptions(maker: string, schema: z.ZodType, options: unknown): void {
  const checked = schema.safeParse(options);
  if (!checked.success) throw unrecoverable(`${maker}: ${describeProblems(problemsOf(checked.error))}.`);
}
