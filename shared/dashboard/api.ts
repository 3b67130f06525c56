import type { Problem } from "./wire.js";

const DEADLINE_MILLISECONDS = 120_000;

/** The routes are the page's siblings, under whatever prefix the app gave them. */
const base = location.origin + location.pathname.replace(/[^/]+\/*$/, "");
const keySlot = `spillway key for ${base}`;

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 when no answer came. */
    readonly status: number,
    readonly problem?: Partial<Problem> | null,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, status: number) => error instanceof ApiError && error.status === status;
/** Not every 404: the host answers with one while it is being deployed. */
export const isGone = (error: unknown) => error instanceof ApiError && error.problem?.code === "not-found";
export const problemsOf = (error: unknown) => (error instanceof ApiError && error.problem?.errors) || [];
export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** A browser that blocks storage throws at the first touch. The key then lasts until a reload. */
function storage(): Storage | undefined {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}

let key = storage()?.getItem(keySlot) ?? "";

export const hasKey = () => key !== "";

/** Kept for this tab alone. An empty key forgets it. */
export function setKey(value: string): void {
  key = value;
  if (key) storage()?.setItem(keySlot, key);
  else storage()?.removeItem(keySlot);
}

export const newIdempotencyKey = () => `dashboard-${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;

export async function send(
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE",
  path: string,
  body?: object,
): Promise<Response> {
  const response = await fetch(base + path, {
    method,
    headers: { ...(key && { "x-functions-key": key }), ...(body && { "content-type": "application/json" }) },
    body: body && JSON.stringify(body),
    // A redirect would carry the key with it.
    redirect: "error",
    signal: AbortSignal.timeout(DEADLINE_MILLISECONDS),
  }).catch(() => {
    const doubt = method === "GET" ? "" : " The request may still have arrived, so look before you repeat it.";
    throw new ApiError(`The app did not answer.${doubt}`, 0);
  });
  if (response.ok) return response;
  // The Functions host and the gateways before it answer with no problem document.
  const problem: Partial<Problem> | null = await response.json().catch(() => null);
  throw new ApiError(problem?.detail ?? `The app answered ${response.status}.`, response.status, problem);
}

export async function get<Answer>(path: string): Promise<Answer> {
  const response = await send("GET", path);
  return response.json().catch(() => {
    throw new ApiError("The app's answer was not JSON.", response.status);
  });
}

/** For a request that makes a task or a run. A repeat with the same key, as after a lost answer, makes no second one. */
export async function sendOnce(path: string, body: object, key: string): Promise<{ id: string; isRepeat: boolean }> {
  const response = await send("POST", path, { ...body, idempotencyKey: Object(body).idempotencyKey ?? key }).catch(
    (error) => {
      if (!hasStatus(error, 0)) throw error;
      throw new ApiError("The app did not answer. Send it again from here: that will not make a second one.", 0);
    },
  );
  return { id: (await response.json()).id, isRepeat: response.headers.get("idempotent-replayed") === "true" };
}
