import { invalid } from "../basics/errors.js";
import { CleanUps } from "../pipeline/context.js";
import type { Rejection } from "../processor/parts.js";
import type { Runtime } from "../store/runtime.js";
import { openLook } from "./look.js";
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

  const cleanUps = new CleanUps();
  const notFromAFile = () =>
    invalid("", `The records of '${task.recordType}' do not come from a file of lines, such as CSV.`);
  if (!processor.source) throw notFromAFile();
  try {
    const {
      plan: { source },
      context,
    } = await openLook(runtime, processor, task, cleanUps);
    if (!source?.excerpt) throw notFromAFile();
    yield* source.excerpt(positions, { ...context, cursor: task.cursor });
  } finally {
    await cleanUps.run();
  }
}
