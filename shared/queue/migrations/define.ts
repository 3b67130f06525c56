import { z } from "zod";
import { digestOfCode } from "../../basics/digest.js";
import { describeProblems, problemsOf, SpillwayError } from "../../basics/errors.js";
import { rangeOptions, sqlOption } from "../../etl/ranges/range-steps.js";
import { faultsIn } from "../../processor/define.js";
import type { Naming } from "../../processor/required-parameters.js";
import type { Steps } from "../../processor/steps.js";
import type { OneKindOfWork, Processor, ProcessorDefinition } from "../../processor/types.js";

/** What must hold once a migration's work is done. */
export interface Verification {
  table: string;
  /** A SQL condition that no row may meet. */
  none: string;
  /** The unique key to walk by. By default, the primary key. */
  key?: string | readonly string[] | undefined;
}

const NOT_FOR_MIGRATIONS = ["recordType", "parameters", "schedule", "exclusive"] as const;

export interface MigrationDefinition<Scope = unknown, Item = unknown, Output = unknown>
  extends Omit<ProcessorDefinition<undefined, undefined, Scope, Item, Output>, (typeof NOT_FOR_MIGRATIONS)[number]> {
  /** It is known by this for good, whatever the letter case. */
  name: string;
  verify?: Verification | readonly Verification[] | undefined;
}

export type Migration = Readonly<MigrationDefinition>;

/** A migration of the list, checked. */
export interface Listed {
  key: string;
  name: string;
  processor: Processor;
  verifications: readonly Verification[];
  /** A digest of all that decides what it writes. */
  code: string;
}

/** A drain names each one's record type in one request. */
const MOST_MIGRATIONS = 1000;
const PREFIX = "Migration:";

export const keyOf = (name: string) => name.toLowerCase();
export const isMigrationType = (recordType: string) => recordType.startsWith(PREFIX);

/** Only these compare alike under every collation. */
export const migrationName = z
  .string()
  .regex(/^[a-z\d]([\w .:-]{0,198}[\w.:-])?$/i, "Expected up to 200 letters, digits, spaces and . _ - :");

const verification = z.strictObject({ table: rangeOptions.table, none: sqlOption, key: rangeOptions.key });

const ownFields = z.object({
  name: migrationName,
  verify: z.array(verification).min(1).optional(),
  ...Object.fromEntries(NOT_FOR_MIGRATIONS.map((field) => [field, z.undefined("A migration has none").optional()])),
});

const invalidMigration = (name: unknown, reason: string) =>
  new SpillwayError("invalid-processor", `Migration '${String(name)}' is invalid. ${reason}`);

function check(migration: Migration): Listed {
  const { name, verify, ...fields }: Migration = Object(migration);
  const verifications = verify === undefined ? undefined : [verify].flat();
  const own = ownFields.safeParse({ ...fields, name, verify: verifications });
  const processor = { title: PREFIX + name, ...fields, recordType: PREFIX + name } as Processor;
  const faults = own.success ? faultsIn(processor) : describeProblems(problemsOf(own.error));
  if (faults) throw invalidMigration(name, `${faults}.`);
  const { version, needed, setup, source, transform, handle, sink, run, steps } = fields;
  return {
    key: keyOf(name),
    name,
    processor: withDefaults(processor),
    verifications: verifications ?? [],
    code: digestOfCode({ version, needed, setup, source, transform, handle, sink, run, steps, verifications }),
  };
}

/** Its own code commits with its checkpoint, and its `updateRows` keeps an undo. */
function withDefaults(processor: Processor): Processor {
  const { steps, run, handle, concurrency = 1, transactional } = processor;
  const withUndo = (made: Steps) => made?.withUndo?.() ?? made;
  if (typeof steps === "function") return { ...processor, steps: async (context) => withUndo(await steps(context)) };
  if (steps) return { ...processor, steps: withUndo(steps) };
  return (run ?? handle) && concurrency === 1 ? { ...processor, transactional: transactional ?? true } : processor;
}

export function defineMigration<
  Scope = undefined,
  Item = never,
  Output = Item,
  Fields extends keyof Migration = keyof Migration,
>(definition: MigrationDefinition<Scope, Item, Output> & Naming<Fields> & NoInfer<OneKindOfWork<Fields>>): Migration {
  const migration = { ...definition } as Migration;
  check(migration);
  return Object.freeze(migration);
}

export function checkList(migrations: readonly Migration[]): Listed[] {
  if (!Array.isArray(migrations) || migrations.length > MOST_MIGRATIONS)
    throw new SpillwayError("invalid-processor", "Expected `migrations` to be an array of at most 1,000 migrations.");
  const listed = new Map<string, Listed>();
  for (const each of migrations.map(check)) {
    if (listed.has(each.key)) throw invalidMigration(each.name, "Another migration has the same name.");
    listed.set(each.key, each);
  }
  return [...listed.values()];
}
