// A stream's events must not depend on how its bytes are cut. Run by clients_test.go against the
// installed package, with fetch replaced so that each piece arrives alone. cuts.py does the same.
import { Reeve } from "reeve-sdk";

const seeds = 200;
const pieces = ["a", " ", ":", "é", "語", "🦓", "\u2028", "\u0085", "\ufeff", "\r\n", "data: ", "id: 9"];
const noise = [": ping", ":", ": data: 語🦓", ":id: 9", "event: message", "retry: 5", "database: no"];

let state = 0;
function below(n: number): number {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return Math.floor((state / 2 ** 32) * n);
}
const pick = <T>(among: T[]) => among[below(among.length)];
const some = <T>(most: number, make: () => T) => Array.from({ length: below(most + 1) }, make);

/** Writes an event in one of the ways that the format allows, at times after a heartbeat. */
function spell(event: { seq: number }): string {
  const field = (name: string, value: string | number) => `${name}:${pick(["", " "])}${value}`;
  const lines = JSON.stringify(event, null, below(2)).split("\n").map((line) => field("data", line));
  for (const other of [field("id", event.seq), ...some(2, () => pick(noise))]) lines.splice(below(lines.length + 1), 0, other);
  return [...pick([[], [": ping", ""]]), ...lines, ""].map((line) => line + pick(["\n", "\r\n"])).join("");
}

/** Returns the first events that the SDK reads. With `lostAt`, the first connection ends at that byte. */
async function read(frames: string[], size: () => number, lostAt?: number): Promise<unknown[]> {
  globalThis.fetch = (_, request) => {
    const after = Number(new Headers(request?.headers).get("Last-Event-ID"));
    const bytes = new TextEncoder().encode(frames.slice(after).join("")).subarray(0, lostAt);
    lostAt = undefined;
    let sent = 0;
    const body = new ReadableStream<Uint8Array>({
      pull: (stream) => (sent < bytes.length ? stream.enqueue(bytes.subarray(sent, (sent += size()))) : stream.close()),
    });
    return Promise.resolve(new Response(body));
  };
  const events = [];
  for await (const event of new Reeve({ token: "any", retryFor: lostAt === undefined ? 0 : 5 }).stream.eventList()) {
    if (events.push(event) === frames.length) break;
  }
  return events;
}

for (let seed = 0; seed < seeds; seed++) {
  state = Math.imul(seed, 2654435761);
  const events = Array.from({ length: 1 + below(5) }, (_, i) => ({ seq: i + 1, text: some(8, () => pick(pieces)).join("") }));
  const frames = events.map(spell);
  const ways = {
    whole: () => read(frames, () => Infinity),
    "byte by byte": () => read(frames, () => 1),
    "cut anywhere": () => read(frames, () => 1 + below(20)),
    // Each new connection is waited for, so few are lost.
    ...(seed % 40 === 0 && { "lost and resumed": () => read(frames, () => 1 + below(20), below(frames.join("").length)) }),
  };
  for (const [way, reading] of Object.entries(ways)) {
    const got = JSON.stringify(await reading().catch(String));
    if (got !== JSON.stringify(events)) throw new Error(`seed ${seed}, ${way}: ${JSON.stringify(frames)} gave ${got}`);
  }
}
console.log(`${seeds} streams read the same, however they were cut`);
