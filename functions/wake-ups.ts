import type { QueueClient } from "@azure/storage-queue";
import { messageOf, SpillwayError } from "../shared/basics/errors.js";
import { ignore, sleep } from "../shared/basics/waiting.js";
import { credentialFor, type TokenCredential } from "../shared/database/credential.js";
import type { Logger } from "../shared/reporting/logging.js";

export const STORAGE_CONNECTION = "AzureWebJobsStorage";

const REQUEST_LIMIT_MILLISECONDS = 3000;
/** By then the timer has long since seen the work. */
const LONGEST_WAIT_SECONDS = 900;
/** How long a message stays hidden after the last sign of life from the drain that is handling it. */
const HOLD_SECONDS = 30;
const RENEWAL_MILLISECONDS = 10_000;
/** The host reads bodies as base64. */
const MESSAGE = Buffer.from("drain").toString("base64");

interface WakeUpOptions {
  queueName: string;
  /** The most messages that may be waiting or being handled at once. */
  most: number;
  /** A message must outlive its drain, or that drain would no longer be counted. */
  longestDrainMilliseconds: number;
  credential: TokenCredential | undefined;
  log: Logger;
}

/** Posts the messages that make the platform start drains on more instances. SQL stays the only truth. */
export class WakeUps {
  readonly #connect: () => Promise<QueueClient>;
  #client: Promise<QueueClient> | undefined;
  #posting = false;

  constructor(
    private readonly options: WakeUpOptions,
    environment: NodeJS.ProcessEnv,
  ) {
    const setting = (name = "") => environment[name ? `${STORAGE_CONNECTION}__${name}` : STORAGE_CONNECTION];
    const account = setting("accountName");
    const address = setting("queueServiceUri") ?? (account && `https://${account}.queue.core.windows.net`);
    const connectionString = setting();
    if (!connectionString && !address) {
      throw new SpillwayError(
        "invalid-settings",
        `DataProcessing__WakeUpQueueName needs the ${STORAGE_CONNECTION} setting.`,
      );
    }
    this.#connect = async () => {
      const { QueueServiceClient } = await import("@azure/storage-queue");
      const pipeline = { retryOptions: { maxTries: 1 } };
      // As the host reads the same settings, so that a developer's own login works too.
      const kind = /^managedidentity$/i.test(setting("credential") ?? "") ? "managed-identity" : "default";
      const credential = () => options.credential ?? credentialFor({ kind, clientId: setting("clientId") });
      const service = connectionString
        ? QueueServiceClient.fromConnectionString(connectionString, pipeline)
        : new QueueServiceClient(String(address), credential(), pipeline);
      return service.getQueueClient(options.queueName);
    };
  }

  /** Never rejects: without a message, the work only waits for the timer. */
  async post(wanted: number): Promise<void> {
    // A burst of requests would all see the same empty queue, and each would fill it.
    if (this.#posting) return;
    this.#posting = true;
    try {
      const client = await this.#connected();
      const abortSignal = AbortSignal.timeout(REQUEST_LIMIT_MILLISECONDS);
      const count = Math.max(0, Math.min(wanted, this.options.most - (await outstanding(client, abortSignal))));
      const messageTimeToLive = LONGEST_WAIT_SECONDS + Math.ceil(this.options.longestDrainMilliseconds / 1000);
      const send = () => client.sendMessage(MESSAGE, { abortSignal, messageTimeToLive });
      await Promise.all(Array.from({ length: count }, send));
    } catch (error) {
      this.options.log.warn(`No wake-up was posted, so the work waits for the timer: ${messageOf(error)}`);
    } finally {
      this.#posting = false;
    }
  }

  /**
   * The host hides a delivered message for ten minutes, so that of a killed instance would count toward `most` for as
   * long, and start nothing. This takes the message over and hides it for seconds at a time. The host's own receipt is
   * then out of date, which it takes to mean that someone else will delete the message.
   */
  async holdDuring(work: () => Promise<void>, { id, popReceipt }: Record<string, unknown> = {}): Promise<void> {
    if (typeof id !== "string" || typeof popReceipt !== "string") return work();
    const done = new AbortController();
    const holding = this.#hold(id, popReceipt, done.signal);
    try {
      await work();
    } finally {
      done.abort();
      await holding;
    }
  }

  async #hold(id: string, firstReceipt: string, done: AbortSignal): Promise<void> {
    let receipt = firstReceipt;
    const request = (send: (client: QueueClient, options: { abortSignal: AbortSignal }) => Promise<unknown>) =>
      this.#connected()
        .then((client) => send(client, { abortSignal: AbortSignal.timeout(REQUEST_LIMIT_MILLISECONDS) }))
        .catch((error) => this.options.log.warn(`A wake-up may be delivered again: ${messageOf(error)}`));
    while (!done.aborted) {
      await request(async (client, options) => {
        receipt = (await client.updateMessage(id, receipt, MESSAGE, HOLD_SECONDS, options)).popReceipt ?? receipt;
      });
      await sleep(RENEWAL_MILLISECONDS, done).catch(ignore);
    }
    await request((client, options) => client.deleteMessage(id, receipt, options));
  }

  #connected(): Promise<QueueClient> {
    this.#client ??= this.#connect();
    return this.#client;
  }
}

/** The count includes messages that a drain is handling, so it bounds the drains too. */
async function outstanding(client: QueueClient, abortSignal: AbortSignal): Promise<number> {
  try {
    return (await client.getProperties({ abortSignal })).approximateMessagesCount ?? 0;
  } catch (error) {
    if (Object(error).statusCode !== 404) throw error;
    await client.createIfNotExists({ abortSignal });
    return 0;
  }
}
