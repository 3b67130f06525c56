import { digestOf } from "../../basics/digest.js";
import { isStorable } from "../../basics/text.js";
import type { Context } from "../../processor/context.js";
import { LONGEST_EXCLUSIVE_KEY } from "../../processor/exclusive.js";
import type { OpenContext, Opened } from "../../processor/lifecycle.js";
import type { Source } from "../../processor/parts.js";
import type { Processor } from "../../processor/types.js";
import { carriedOver } from "../files/cursor.js";
import { perClaim } from "../parts/per-claim.js";
import type { Watch } from "./arrivals.js";
import { ContentCheck, stampsOf } from "./content-check.js";
import { OnceEach } from "./once-each.js";

/** The loads of one name take turns. A task that was enqueued by hand with no `file` shares one turn with its like. */
function turnKeyOf(parameters: unknown): string {
  const name = String(Object(parameters).file ?? "");
  return name.length <= LONGEST_EXCLUSIVE_KEY && isStorable(name) ? name : digestOf(name);
}

/**
 * Lets a task of `loader` read only the content that it was enqueued for. A name may hold other bytes by the time the
 * task runs, and those get a task of their own, so loading them here would load them twice.
 */
export function guarded(loader: Processor, watch: Watch): Processor {
  const claimOf = perClaim(async (context) => ({
    check: await ContentCheck.of(watch, context),
    onceEach: undefined as OnceEach | undefined,
  }));

  /** A file that was uploaded again unchanged has a new version, and the same places. */
  async function carry(cursor: string, context: Context): Promise<string> {
    const { check } = await claimOf(context);
    const stamps = check ? stampsOf(check.order) : [];
    const now = check?.stamp ?? stamps.at(-1);
    return now ? carriedOver(cursor, stamps.map(watch.inbox.versionAt), watch.inbox.versionAt(now)) : cursor;
  }
  const carried = async <Given extends Context & { cursor: string | null }>(context: Given): Promise<Given> => ({
    ...context,
    cursor: context.cursor && (await carry(context.cursor, context)),
  });

  async function open(source: Source<unknown>, context: OpenContext): Promise<Opened> {
    const claim = await claimOf(context);
    const { check } = claim;
    const { cursor, hasEnded, destination, offTheClock } = context;
    const tooLong = `Reading '${check?.order.name}' through takes longer than a drain lasts. Divide the file`;
    // Whatever only looks at a task runs nothing off the clock, and so changes no entry.
    if (check && cursor !== null) await offTheClock((signal) => check.check(true, signal), tooLong);
    if (check && hasEnded && destination?.holdsBack) await offTheClock(() => check.requireNewest(), tooLong);
    const opened: Opened = Object(await source.lifecycle?.open?.(await carried(context)));
    if (!check || !destination?.appends) return opened;
    await offTheClock(async (signal) => {
      const onceEach = await OnceEach.open(watch, check, context);
      if (!hasEnded && !onceEach.isPlanned)
        await onceEach.plan(source, { ...context, signal }).finally(() => check.requireUntouched(signal));
      claim.onceEach = onceEach;
    }, tooLong);
    return opened;
  }

  const checking = (source: Source<unknown>): Source<unknown> => ({
    ...source,
    ...(source.count && { count: source.count.bind(source) }),
    ...(source.split && { split: source.split.bind(source) }),
    ...(source.excerpt && {
      async *excerpt(positions, context) {
        yield* source.excerpt?.(positions, await carried(context)) ?? [];
      },
    }),
    ...(source.isAtOrPast && {
      isAtOrPast: async (cursor, checkpoint, context) =>
        Boolean(await source.isAtOrPast?.(await carry(cursor, context), await carry(checkpoint, context), context)),
    }),
    batchSize: source.batchSize,
    lifecycle: {
      survey: source.lifecycle?.survey?.bind(source.lifecycle),
      open: (context) => open(source, context),
      async flush(context) {
        await (await claimOf(context)).onceEach?.notePage(context);
        return source.lifecycle?.flush?.(context);
      },
      async finish(context) {
        await (await claimOf(context)).onceEach?.notePublished(context);
        return source.lifecycle?.finish?.(context);
      },
    },
    async fetch(context) {
      const { check, onceEach } = await claimOf(context);
      try {
        const page = await source.fetch(await carried(context));
        return onceEach?.withoutLoaded(page) ?? page;
      } finally {
        await check?.requireUntouched(context.signal);
      }
    },
  });

  const { source } = loader;
  return {
    ...loader,
    exclusive: loader.exclusive || turnKeyOf,
    async needed(context) {
      const isCurrent = (await (await claimOf(context)).check?.check(false, context.signal)) ?? true;
      return isCurrent && (loader.needed ? loader.needed(context) : true);
    },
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
