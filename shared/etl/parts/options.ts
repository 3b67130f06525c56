import { z } from "zod";
import { digestOfCode } from "../../basics/digest.js";
import { describeProblems, problemsOf, unrecoverable } from "../../basics/errors.js";
import { canonicalJson } from "../../basics/json.js";
import type { Facts } from "../../processor/lifecycle.js";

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

/** What the options of one ready source, sink or kind of steps may be, and which of them may change while a task runs. */
export class OptionRules {
  readonly names: string[];

  /** @param harmless every other option is part of what a task began with. */
  constructor(
    readonly maker: string,
    private readonly schema: z.ZodObject,
    readonly harmless: readonly string[] = [],
  ) {
    this.names = Object.keys(schema.shape);
  }

  check(options: unknown): void {
    const checked = this.schema.safeParse(options);
    if (!checked.success) throw unrecoverable(`${this.maker}: ${describeProblems(problemsOf(checked.error))}.`);
  }

  /** For the part's `digest`. */
  digestOf(options: object): string {
    return digestOfCode([
      this.maker,
      { ...options, ...Object.fromEntries(this.harmless.map((name) => [name, undefined])) },
    ]);
  }

  /** @param options with one spelling for each, and undefined for those that `identity` speaks for. */
  factsOf(options: object): Facts {
    const given = Object.entries(options).filter(
      ([name, value]) => value !== undefined && !this.harmless.includes(name),
    );
    return Object.fromEntries(
      given.map(([name, value]) => [name, typeof value === "string" ? value : canonicalJson(value)]),
    );
  }
}
