import type { Context } from "../../processor/context.js";

/**
 * Looks something up once for each claim. One source or sink object serves many claims, and a table or a file may
 * change between them. Every context of a claim has the same `defer`, so that stands for the claim.
 */
export function perClaim<Value, Given extends Context = Context>(
  load: (context: Given) => Promise<Value>,
): (context: Given) => Promise<Value> {
  const loaded = new WeakMap<object, Promise<Value>>();
  return (context) => {
    const claim = context.defer ?? context;
    let value = loaded.get(claim);
    if (!value) {
      value = load(context);
      loaded.set(claim, value);
      // So that `transientRetry` tries again.
      value.catch(() => loaded.delete(claim));
    }
    return value;
  };
}
