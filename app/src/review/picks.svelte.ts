import { SvelteMap } from "svelte/reactivity";

import type { AreaReview, Commit, EffectRow } from "../api/types";

/** What the user takes of one review. At first that is all that is not denied. */
export class Picks {
  /** Effects that are not taken whole, each with the hunks that are. */
  #parts = new SvelteMap<number, number[]>();

  /** `left` outlives this review, so that what the user has left out stays so after a refresh. */
  constructor(
    readonly area: AreaReview,
    readonly left: Set<string>,
  ) {
    area.effects.forEach(
      ({ verdict }, number) =>
        (verdict === "deny" || left.has(this.#key(number))) && this.#parts.set(number, []),
    );
  }

  /** Whether all, none or some of these effects are taken. */
  stateOf(numbers: number[]): boolean | "some" {
    const free = numbers.filter((number) => this.area.effects[number]?.verdict !== "deny");
    if (free.every((number) => this.#parts.get(number)?.length === 0)) return false;
    return free.every((number) => !this.#parts.has(number)) || "some";
  }

  toggle(numbers: number[]): void {
    const isTaken = this.stateOf(numbers) === true;
    for (const number of numbers) {
      this.#take(number, isTaken || this.area.effects[number]?.verdict === "deny" ? [] : "all");
    }
  }

  hasHunk(number: number, hunk: number): boolean {
    return this.#parts.get(number)?.includes(hunk) ?? true;
  }

  toggleHunk(number: number, hunk: number, hunks: number): void {
    const taken = [...Array(hunks).keys()].filter(
      (other) => this.hasHunk(number, other) !== (other === hunk),
    );
    this.#take(number, taken.length === hunks ? "all" : taken);
  }

  #take(number: number, hunks: number[] | "all"): void {
    if (hunks === "all") {
      this.#parts.delete(number);
      this.left.delete(this.#key(number));
    } else {
      this.#parts.set(number, hunks);
      this.left.add(this.#key(number));
    }
  }

  #key(number: number): string {
    return `${this.area.home}/${this.area.effects[number]?.name}`;
  }

  get list(): Commit["picks"] {
    const all = this.area.effects.map((_, number): Commit["picks"][0] => [
      number,
      this.#parts.get(number) ?? null,
    ]);
    return all.filter(([, hunks]) => hunks?.length !== 0);
  }

  get effects(): EffectRow[] {
    return this.list.flatMap(([number]) => this.area.effects[number] ?? []);
  }
}
