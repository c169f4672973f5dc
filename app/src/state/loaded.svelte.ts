import { failureOf } from "../api/client";
import type { Failure } from "../api/types";

/** Something that is fetched. A slow answer never replaces a newer one. */
export class Loaded<T> {
  value = $state.raw<T>();
  failure = $state.raw<Failure>();
  #asked = 0;
  #shown = 0;
  #fetch: () => Promise<T>;

  constructor(fetch: () => Promise<T>) {
    this.#fetch = fetch;
  }

  load = async (): Promise<void> => {
    const number = ++this.#asked;
    const [value, failure] = await this.#fetch().then(
      (fetched) => [fetched, undefined] as const,
      (error: unknown) => [undefined, failureOf(error)] as const,
    );
    if (number > this.#shown) [this.#shown, this.value, this.failure] = [number, value, failure];
  };
}

/** Does `work` now or soon, and never more than twice a second. */
export function throttled(work: () => Promise<void>): () => void {
  let [isBusy, isDue] = [false, false];
  const run = (): void => {
    isDue = isBusy;
    if (isBusy) return;
    isBusy = true;
    void work().finally(() =>
      setTimeout(() => {
        isBusy = false;
        if (isDue) run();
      }, 500),
    );
  };
  return run;
}
