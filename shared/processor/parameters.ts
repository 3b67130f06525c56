import { bytesOf } from "../basics/bytes.js";
import { InvalidRequestError, invalid, problemsOf } from "../basics/errors.js";
import { findJsonFault } from "../basics/json.js";
import { fieldsTransformedAway } from "./new-parameters.js";
import type { Processor } from "./types.js";

const LONGEST_PARAMETERS = 1024 * 1024;
/** Describing each of half a million wrong items would take more memory than a host has. */
const LARGEST_EXAMINED_BYTES = 256 * 1024;
/** What `z.validate` passes, which itself gives no message. */
const STOP_AT_FIRST_FAULT: object = { abortEarly: true };

/** The parsed parameters, as the JSON that is stored, or null for none. */
export async function storedParameters(
  { parameters: schema }: Processor,
  given: unknown,
  path: PropertyKey[] = ["parameters"],
): Promise<string | null> {
  let value = given;
  if (schema) {
    let parsed = await schema.safeParseAsync(
      given,
      bytesOf(given, 8) > LARGEST_EXAMINED_BYTES ? STOP_AT_FIRST_FAULT : undefined,
    );
    // Nothing given means an empty object, so that defaults apply and each missing field is named.
    if (!parsed.success && (given === undefined || given === null)) parsed = await schema.safeParseAsync({});
    if (!parsed.success) throw new InvalidRequestError(problemsOf(parsed.error, path));
    value = parsed.data;
  }
  if (value === undefined) return null;
  const fault = findJsonFault(value);
  if (fault) throw invalid([...path, ...fault.path].join("."), fault.message);
  const json = JSON.stringify(value);
  if (json.length > LONGEST_PARAMETERS) throw invalid(path.join("."), "Over 1 MB. Pass a reference to the data");
  return json;
}

/** All that a new task's row holds about its parameters. */
export async function parameterColumns(processor: Processor, given: unknown, path?: PropertyKey[]) {
  const parameters = await storedParameters(processor, given, path);
  return { parameters, bookkeeping: { transformedAway: await fieldsTransformedAway(processor, parameters) } };
}
