import type { Context } from "../../processor/context.js";
import type { Key } from "./keyset.js";

/** A partition's share of the keys. Null is an open end. */
export type Share = { after: Key | null; through: Key | null; rows?: number };

export const isShare = (partition: unknown): partition is Share =>
  "after" in Object(partition) || "through" in Object(partition);

export const shareOf = ({ partition }: Context): Share =>
  isShare(partition) ? partition : { after: null, through: null };
