import { ReeveError } from "./errors.js";
import type { Calls } from "./generated/routes.js";
import type { CallerTool, Event } from "./generated/types.js";
import type { Options } from "./transport.js";

/** A tool that runs in this program. The server has checked its input against `schema`. */
export interface Tool<Input = Record<string, unknown>> extends CallerTool {
  /** What it returns goes to the model: a string as it is, and anything else as JSON. So does what it throws. */
  run(this: void, input: Input): unknown;
}

/** Tools with any inputs. */
export type Tools = readonly Tool<never>[];

/** Returns tools as the `caller_tools` of any route that takes them. */
export function declare(tools: Tools): CallerTool[] {
  return tools.map(({ name, description, schema, read_only, timeout }) => ({ name, description, schema, read_only, timeout }));
}

/** Runs the tool that a `caller.called` event names, if it is one of these, and posts its result. */
export async function answer(api: Calls, tools: Tools, event: Event, options: Options): Promise<void> {
  const tool = tools.find(({ name }) => name === (event.data as { tool: string }).tool);
  if (!tool) return;
  const place = { id: event.session, seq: event.seq };
  // The event may be an old one, whose call must not run again.
  const call = await api.sessionCall(place, options);
  if (!call.open) return;
  const result = await attempt(tool, call.arguments);
  try {
    await api.sessionResult({ ...place, ...result }, options).catch((error: unknown) => {
      if (!(error instanceof ReeveError && error.status === 413)) throw error;
      return api.sessionResult({ ...place, text: `The tool ran, but ${error.problem.detail}.`, is_error: true }, options);
    });
  } catch (error) {
    // The turn has stopped waiting, and has told the model so.
    if (!(error instanceof ReeveError && error.status === 409)) throw error;
  }
}

async function attempt(tool: Tool<never>, input: unknown): Promise<{ text: string; is_error?: boolean }> {
  try {
    const value = await tool.run(input as never);
    return { text: typeof value === "string" ? value : JSON.stringify(value ?? null) };
  } catch (error) {
    return { text: String(error), is_error: true };
  }
}
