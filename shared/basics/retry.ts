import { sleep } from "./waiting.js";

export interface RetryPolicy {
  times: number;
  delayMilliseconds: number | ((retries: number) => number);
  when?: ((error: unknown, retries: number) => boolean) | undefined;
}

/** Calls `work` again for as long as the policy allows. With no policy, it calls it once. The signal ends a wait. */
export async function retrying<Result>(
  policy: RetryPolicy | undefined,
  signal: AbortSignal | undefined,
  work: () => Result | PromiseLike<Result>,
): Promise<Result> {
  for (let retries = 0; ; retries++) {
    try {
      return await work();
    } catch (error) {
      if (!policy || retries >= policy.times || (policy.when && !policy.when(error, retries))) throw error;
      const { delayMilliseconds: delay } = policy;
      await sleep(typeof delay === "number" ? delay : delay(retries), signal);
    }
  }
}

/** The server has rolled the loser of a deadlock back, so all of its transaction can run again. */
export function afterDeadlock(isDeadlock: (error: unknown) => boolean): RetryPolicy {
  return { times: 10, delayMilliseconds: (retries) => 20 * (retries + 1), when: isDeadlock };
}
