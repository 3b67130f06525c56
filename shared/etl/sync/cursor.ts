import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import { shorten } from "../../basics/text.js";
import type { Key } from "../tables/keyset.js";

/** Null is the beginning of a table. */
export const keySchema = z.custom<Key>(Array.isArray).nullable();

/** These cursors hold more than a key, so one that an operator has typed is refused. */
export function parseCursor<Schema extends z.ZodType>(maker: string, schema: Schema, cursor: string): z.output<Schema> {
  try {
    return schema.parse(JSON.parse(cursor));
  } catch (error) {
    throw unrecoverable(
      `The cursor ${shorten(cursor, 80)} is not one that ${maker} saved. Retry the task with \`cursor: null\`.`,
      { cause: error, options: ["cursor: null"] },
    );
  }
}
