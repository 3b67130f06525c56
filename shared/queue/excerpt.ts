import { invalid } from "../basics/errors.js";
import { CleanUps, makePart, setUp } from "../pipeline/context.js";
import type { Rejection } from "../processor/types.js";
import type { Runtime } from "../store/runtime.js";
import { toolsWithoutClaim } from "./context-tools.js";
import { rejected, requireTask } from "./lookups.js";
import type { Paged } from "./view.js";

/** A task's bad records in their source's own form, to be mended and read again. */
export async function* rejectedAsSource(runtime: Runtime, id: string): AsyncGenerator<Uint8Array> {
  const task = await requireTask(runtime, id);
  const { processor } = runtime.registry.require(task.recordType);
  const positions: number[] = [];
  let after: string | null = null;
  do {
    const { items, next }: Paged<Rejection> = await rejected(runtime, id, { after, limit: 1000 });
    for (const { position } of items) positions.push(position);
    after = next;
  } while (after);

  const { signal } = new AbortController();
  const { database } = runtime.store;
  const cleanUps = new CleanUps();
  try {
    const tools = await toolsWithoutClaim(runtime, processor, task.parameters, { signal, database });
    const context = await setUp(processor, task, tools, cleanUps);
    const source = processor.source && (await makePart("source", processor, context));
    if (!source?.excerpt) throw invalid("", `The records of '${task.recordType}' do not come from a file.`);
    yield* source.excerpt(positions, { ...context, cursor: task.cursor });
  } finally {
    await cleanUps.run();
  }
}
