import { ignore } from "../basics/waiting.js";
import { defineProcessor, invalidProcessor } from "../processor/define.js";
import { RetryLater } from "../processor/signals.js";
import type { Processor } from "../processor/types.js";
import { messageFor } from "./message.js";

export interface WebhookOptions {
  /** It is a secret, so read it from a setting. Undefined is refused at start-up. */
  url: string | URL | undefined;
  /** `Webhook` by default. */
  recordType?: string | undefined;
}

const TIMEOUT_MILLISECONDS = 10_000;
/** With the delay doubling up to an hour, these last for about a day. */
const MOST_ATTEMPTS = 30;
const RETRY_AFTER_MILLISECONDS = { least: 1000, most: 3_600_000 };

/** The header is in seconds, or is a date. */
function retryTimeOf({ headers }: Response): number | undefined {
  const given = headers.get("retry-after") ?? "";
  const wait = /^\d+$/.test(given) ? Number(given) * 1000 : Date.parse(given) - Date.now();
  const { least, most } = RETRY_AFTER_MILLISECONDS;
  return Number.isNaN(wait) ? undefined : Date.now() + Math.min(Math.max(wait, least), most);
}

/** What `fetch` throws names the address, so only its code is passed on. */
function withoutAddress(error: Error & { cause?: { code?: unknown } }): Error {
  if (error.name === "TimeoutError")
    return new Error(`The webhook did not answer within ${TIMEOUT_MILLISECONDS / 1000} seconds.`);
  const code = error.cause?.code;
  return new Error(`The webhook could not be reached${typeof code === "string" ? `: ${code}` : ""}.`);
}

/** A processor for `onFailure`, which posts a message that Slack and Teams can show. */
export function webhook({ url, recordType = "Webhook" }: WebhookOptions): Processor {
  const receiver = URL.canParse(String(url)) ? new URL(String(url)) : undefined;
  if (!receiver || !/^https?:$/.test(receiver.protocol) || receiver.username || receiver.password) {
    throw invalidProcessor(
      recordType,
      url ? "Its url must be an http or https address, with no user or password." : "Its url is not set.",
    );
  }
  return defineProcessor({
    recordType,
    maxAttempts: MOST_ATTEMPTS,
    // A slow receiver then takes one lane, however many alerts wait.
    pool: { name: "Spillway.Webhook", limit: 1 },
    async run({ failures, signal }) {
      const response = await fetch(receiver, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(messageFor(failures, receiver)),
        // A redirect would be followed with no body, and its success would pass for a delivery.
        redirect: "manual",
        signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MILLISECONDS)]),
      }).catch((error) => Promise.reject(withoutAddress(error)));
      await response.body?.cancel().catch(ignore);
      if (response.ok) return;
      const reason = `The webhook answered ${response.status}.`;
      const at = retryTimeOf(response);
      throw at === undefined ? new Error(reason) : new RetryLater({ at, reason });
    },
  });
}
