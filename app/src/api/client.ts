import type { Calls, Failure } from "./types";

let token = sessionStorage.getItem("token") ?? "";

/** Takes the token, or a ticket for it, out of the address. */
export async function signIn(given: URLSearchParams): Promise<void> {
  const ticket = given.get("ticket");
  const answer = ticket ? await fetch("/api/ticket", { method: "POST", body: ticket }) : undefined;
  token = (answer?.ok ? await answer.text() : given.get("token")) ?? token;
  sessionStorage.setItem("token", token);
}

class Refusal extends Error {
  constructor(readonly failure: Failure) {
    super(failure.message);
  }
}

const GONE: Failure = {
  message: "Kule's daemon does not answer",
  details: [],
  hint: "run `kule app` to start it again; your tasks and their changes are kept",
};

export async function call<Name extends keyof Calls>(
  name: Name,
  given: Calls[Name][0],
): Promise<Calls[Name][1]> {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const answer = await fetch(`/api/${name}`, {
    method: "POST",
    headers,
    body: JSON.stringify(given),
  }).catch(() => undefined);
  if (!answer?.ok) throw new Refusal(((await answer?.json()) as Failure | undefined) ?? GONE);
  return (await answer.json()) as Calls[Name][1];
}

export function failureOf(error: unknown): Failure {
  return error instanceof Refusal
    ? error.failure
    : { message: String(error), details: [], hint: "reload the page" };
}

export function socket(
  name: string,
  query: Record<string, string | number | boolean> = {},
): WebSocket {
  const pairs = Object.entries(query).map(([key, value]) => [key, String(value)]);
  return new WebSocket(`ws://${location.host}/api/${name}?${new URLSearchParams(pairs)}`, [
    "kule",
    token || "none",
  ]);
}

/** Hears a stream of JSON, and opens it again when it drops. Returns a way to stop. */
export function listen<T>(
  open: () => WebSocket,
  hear: (message: T) => void,
  dropped?: () => void,
): () => void {
  let current: WebSocket | undefined;
  let timer: number | undefined;
  const stopped = new AbortController();
  const connect = (): void => {
    current = open();
    current.addEventListener(
      "message",
      (event) => hear(JSON.parse(event.data as string) as T),
      stopped,
    );
    current.addEventListener(
      "close",
      () => {
        dropped?.();
        timer = window.setTimeout(connect, 1000);
      },
      stopped,
    );
  };
  connect();
  return () => {
    stopped.abort();
    clearTimeout(timer);
    current?.close();
  };
}
