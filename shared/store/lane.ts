import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { RequestOptions, Row, Session } from "../database/driver.js";
import type { Transaction } from "../database/transaction.js";
import type { Pool } from "../processor/types.js";
import { type Statements, TASK_LOCK_PREFIX } from "./dialect.js";
import { Sql } from "./sql.js";
import { type ClaimKey, startClaim } from "./statements/claim.js";
import type { TaskStore } from "./store.js";
import type { StoredTask } from "./task.js";

/** The queue's own statements touch a row or two. One that takes longer than this has met a dead link. */
export const STATE_WRITE_TIMEOUT_MILLISECONDS = 10_000;

const PROCESS = `${hostname().slice(0, 64)}:${process.pid}`;

export type ClaimResult =
  { kind: "claimed"; key: ClaimKey; task: StoredTask } | { kind: "refused" } | { kind: "pool-full" };

/** One unpooled session, which holds one claim at a time. After an error that may have landed, close it. */
export class Lane {
  #locks: string[] = [];

  private constructor(
    private readonly store: TaskStore,
    readonly session: Session,
  ) {}

  static async open(store: TaskStore): Promise<Lane> {
    // Logging in again is safe for as long as the session holds nothing.
    return new Lane(store, await store.run(() => store.database.driver.openSession()));
  }

  /** Statements on this session, inside `transaction` if one is given. */
  sql(options?: RequestOptions, transaction?: Transaction): Sql {
    const limits = this.#limits(options);
    return new Sql(this.store.dialect, (request) =>
      transaction
        ? transaction.use((connection) => request(connection, limits), limits)
        : request(this.session, limits),
    );
  }

  /** Takes the locks, reads eligibility again and leaves the marker, in one request. */
  async claim(id: string, pool: Pool | undefined): Promise<ClaimResult> {
    const lock = TASK_LOCK_PREFIX + id.replaceAll("-", "");
    const key = { id, lock, owner: `${PROCESS}/${randomUUID().slice(-12)}` };
    const locks = { task: lock, pool: pool && { name: `Spillway.Pool.${pool.name}.`, slots: pool.limit } };
    let refusal: "refused" | "pool-full" = "refused";
    const underLock = this.#batchingBy(async (work, limits) => {
      const result = await this.store.dialect.lockThenRun(this.session, locks, work, limits);
      if (result === "pool-full") refusal = result;
      if (typeof result === "string") return [];
      this.#locks = result.taken;
      return result.rows;
    });
    const task = await startClaim(underLock, key);
    if (task) return { kind: "claimed", key, task };
    await this.unlock();
    return { kind: refusal };
  }

  /** For a claim's last batch, which releases its locks too. If that is not confirmed, it closes the session. */
  get lastSql(): Sql {
    return this.#batchingBy(async (work, limits) => {
      const { rows, released } = await this.store.dialect.runThenUnlock(this.session, this.#locks, work, limits);
      this.#locks = [];
      if (!released) await this.session.close();
      return rows;
    });
  }

  async unlock(): Promise<void> {
    if (this.#locks.length > 0) await this.lastSql.batch([], {});
  }

  #batchingBy(run: (work: Statements, limits: RequestOptions) => Promise<Row[]>): Sql {
    const limits = this.#limits();
    return new Sql(
      this.store.dialect,
      (request) => request(this.session, limits),
      (_, statements, values) => run({ statements, values }, limits),
    );
  }

  #limits(options?: RequestOptions): RequestOptions {
    const onWriterWait = (milliseconds: number) => {
      options?.onWriterWait?.(milliseconds);
      this.store.patience?.check();
    };
    return { timeoutMilliseconds: STATE_WRITE_TIMEOUT_MILLISECONDS, repeats: true, ...options, onWriterWait };
  }
}
