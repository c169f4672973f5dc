import { failureOf } from "../api/client";
import type { Failure } from "../api/types";

type Toast = {
  text?: string;
  failure?: Failure;
  action?: { label: string; run: () => Promise<unknown> };
};

type Confirmation = {
  title: string;
  text: string;
  verb: string;
  settle: (agrees: boolean) => void;
};

/** What the page says about the user's own acts. */
class Feedback {
  toasts = $state.raw<Toast[]>([]);
  confirmation = $state.raw<Confirmation>();

  tell(toast: Toast): void {
    this.toasts = [...this.toasts.slice(-2), toast];
    if (!toast.failure) setTimeout(() => this.dismiss(toast), toast.action ? 20_000 : 6000);
  }

  dismiss(toast: Toast): void {
    this.toasts = this.toasts.filter((other) => other !== toast);
  }

  confirm(title: string, text: string, verb: string): Promise<boolean> {
    return new Promise<boolean>(
      (settle) => (this.confirmation = { title, text, verb, settle }),
    ).finally(() => (this.confirmation = undefined));
  }
}

export const feedback = new Feedback();

/** Tells of a failure, and says whether there was none. */
export async function attempt(work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    feedback.tell({ failure: failureOf(error) });
    return false;
  }
}
