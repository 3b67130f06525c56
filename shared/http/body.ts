import { parseJson } from "../basics/json.js";

const LARGEST_BODY_BYTES = 1024 * 1024;

export class BodyTooLargeError extends Error {
  constructor() {
    super("The request body is over 1 MB. Pass a reference to large data, not the data itself.");
  }
}

async function readBytes(request: Request): Promise<Buffer> {
  if (Number(request.headers.get("content-length")) > LARGEST_BODY_BYTES) throw new BodyTooLargeError();
  const parts: Uint8Array[] = [];
  let size = 0;
  // Left open on a refusal, because cancelling would drop the connection before the answer is sent.
  for await (const part of request.body?.values({ preventCancel: true }) ?? []) {
    size += part.length;
    if (size > LARGEST_BODY_BYTES) throw new BodyTooLargeError();
    parts.push(part);
  }
  return Buffer.concat(parts);
}

/** An empty body is an empty object, so that each missing field is named. */
export async function readJson(request: Request): Promise<unknown> {
  const bytes = await readBytes(request);
  return bytes.length === 0 ? {} : parseJson(bytes, "body");
}
