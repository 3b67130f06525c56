import { messageOf, unrecoverable } from "../../basics/errors.js";
import type { Reading } from "./reading.js";

/** A year of two digits is taken to lie within fifty years of this: from 1950 to 2049, as on SQL Server. */
const CENTRE = Date.UTC(2000, 0, 1);

/** The library is loaded only for a file that has a pattern, because it is slow to load. */
export async function patternReader(pattern: string | undefined): Promise<Reading["readByPattern"]> {
  if (pattern === undefined) return undefined;
  const [{ parse }, { utc }] = await Promise.all([import("date-fns/parse"), import("@date-fns/utc")]);
  return (text) => {
    try {
      const date = parse(text, pattern, CENTRE, { in: utc });
      // The library lets yyyy match the year 18.
      return date.getUTCFullYear() >= 1000 ? date : undefined;
    } catch (error) {
      throw unrecoverable(`\`dateFormat\` cannot be used: ${messageOf(error)}`, { options: ["dateFormat"] });
    }
  };
}
