import { onAbort } from "../basics/waiting.js";
import type { Context } from "../processor/context.js";
import type { StepEnvironment } from "./step.js";

/** A read that goes on beside a claim's steps, and outside their transactions. */
export interface Beside {
  /** Its signal aborts at `stop`. */
  context: Context;
  stop(): void;
}

export function beside({ context, session }: StepEnvironment): Beside {
  const stopping = new AbortController();
  const stopListening = onAbort(context.signal, () => stopping.abort(context.signal.reason));
  return {
    context: session.narrow(context, stopping.signal),
    stop() {
      stopping.abort(new DOMException("The claim needs no more pages.", "AbortError"));
      stopListening();
    },
  };
}
