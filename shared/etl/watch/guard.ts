import { printable } from "../../basics/text.js";
import type { Context } from "../../processor/context.js";
import type { Source } from "../../processor/parts.js";
import { RetryLater } from "../../processor/signals.js";
import type { Processor } from "../../processor/types.js";
import type { Watch } from "./arrivals.js";
import { History } from "./history.js";

/**
 * Lets a task of `loader` begin only on the content that it was enqueued for. A name may hold other bytes by the time
 * the task runs, and those get a task of their own, so loading them here would load them twice.
 */
export function guarded(loader: Processor, { recordType, inbox }: Watch): Processor {
  /** What each claim found, by its `defer`, which all the contexts of a claim share. */
  const checked = new WeakMap<object, { name: string; stamp: string }>();

  async function isCurrent(context: Context): Promise<boolean> {
    const { taskId, signal, log } = context;
    const history = new History(context, recordType);
    const order = await history.orderOf(taskId);
    if (!order) return true;
    if (order.withdrawn) return false;
    const { name, version } = order;
    const stamp = await inbox.stampOf(name, signal);
    if (stamp && (stamp === order.stamp || (await history.versionOf(name, stamp)) === version)) {
      checked.set(context.defer, { name, stamp });
      return true;
    }
    await history.withdraw(taskId, order);
    if (stamp) log.info(printable(`Task ${taskId} loads nothing: '${name}' was replaced, and gets a task of its own.`));
    else log.warn(printable(`Task ${taskId} loads nothing: '${name}' is gone.`));
    return false;
  }

  /** A source opens its file after the check above. Once it has given a page, it notices a change by itself. */
  async function startOverIfReplaced({ defer, signal }: Context): Promise<void> {
    const found = checked.get(defer);
    if (found && (await inbox.stampOf(found.name, signal)) !== found.stamp) throw new RetryLater({ at: Date.now() });
  }

  const checking = (source: Source<unknown>): Source<unknown> => ({
    ...source,
    ...(source.count && { count: source.count.bind(source) }),
    ...(source.split && { split: source.split.bind(source) }),
    ...(source.excerpt && { excerpt: source.excerpt.bind(source) }),
    ...(source.isAtOrPast && { isAtOrPast: source.isAtOrPast.bind(source) }),
    batchSize: source.batchSize,
    lifecycle: source.lifecycle,
    async fetch(context) {
      try {
        return await source.fetch(context);
      } finally {
        if (context.cursor === null) await startOverIfReplaced(context);
      }
    },
  });

  const { source } = loader;
  return {
    ...loader,
    needed: async (context) => (await isCurrent(context)) && (loader.needed ? loader.needed(context) : true),
    source:
      typeof source === "function"
        ? async (context) => {
            const made = await source.call(loader, context);
            // The pipeline has the better message for what is no source.
            return typeof made?.fetch === "function" ? checking(made) : made;
          }
        : source && checking(source),
  };
}
