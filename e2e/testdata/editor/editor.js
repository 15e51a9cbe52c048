// A small editor on the official TypeScript SDK. It has one unsaved buffer, never
// saves, and allows each request once. It sends one prompt, loads the session in a
// second process, and prints what it saw as JSON.
//
// Usage: node editor.js PROMPT FILE UNSAVED_TEXT AGENT [ARGUMENT...]

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import process from "node:process";
import { Readable, Writable } from "node:stream";

import * as acp from "@agentclientprotocol/sdk";

const [prompt, file, unsaved, command, ...args] = process.argv.slice(2);
const cwd = process.cwd();
const buffers = new Map([[resolve(file), unsaved]]);

/** @type {acp.ToolCallUpdate[]} */
const asked = [];

/**
 * Starts the agent, and stops it when `use` is done.
 * @template T
 * @param {(agent: acp.ClientContext) => Promise<T>} use
 * @returns {Promise<{result: T, updates: acp.SessionUpdate[]}>}
 */
async function withAgent(use) {
  const child = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const output = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(child.stdout));
  /** @type {acp.SessionUpdate[]} */
  const updates = [];
  try {
    const result = await acp
      .client()
      .onNotification("session/update", ({ params }) => void updates.push(params.update))
      .onRequest("session/request_permission", ({ params }) => allowOnce(params))
      .onRequest("fs/read_text_file", async ({ params }) => ({
        content: buffers.get(params.path) ?? (await readFile(params.path, "utf8")),
      }))
      .onRequest("fs/write_text_file", ({ params }) => {
        buffers.set(params.path, params.content);
        return {};
      })
      .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), output), async (agent) => {
        await agent.request("initialize", {
          protocolVersion: acp.PROTOCOL_VERSION,
          clientCapabilities: { fs: { readTextFile: true, writeTextFile: true } },
        });
        return use(agent);
      });
    return { result, updates };
  } finally {
    child.stdin.end();
    await exited;
  }
}

/**
 * @param {acp.RequestPermissionRequest} request
 * @returns {acp.RequestPermissionResponse}
 */
function allowOnce({ toolCall, options }) {
  asked.push(toolCall);
  const option = options.find(({ kind }) => kind === "allow_once");
  return { outcome: option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" } };
}

/**
 * Reduces updates to what a person would see: the answer, and each call's last state.
 * @param {acp.SessionUpdate[]} updates
 */
function screen(updates) {
  let text = "";
  /** @type {Map<string, Partial<acp.ToolCallUpdate>>} */
  const calls = new Map();
  for (const update of updates) {
    if (update.sessionUpdate === "agent_message_chunk" && update.content.type === "text") {
      text += update.content.text;
    } else if (update.sessionUpdate === "tool_call" || update.sessionUpdate === "tool_call_update") {
      calls.set(update.toolCallId, { ...calls.get(update.toolCallId), ...update });
    }
  }
  return { text, calls: [...calls.values()].map(({ status, kind, content }) => `${status} ${kind} ${content?.[0]?.type}`) };
}

const first = await withAgent(async (agent) => {
  const { sessionId } = await agent.request("session/new", { cwd, mcpServers: [] });
  return agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text: prompt }] });
});
const second = await withAgent(async (agent) => {
  const { sessions } = await agent.request("session/list", { cwd });
  await agent.request("session/load", { sessionId: sessions[0].sessionId, cwd, mcpServers: [] });
  return sessions[0];
});

process.stdout.write(
  JSON.stringify({
    stopReason: first.result.stopReason,
    title: second.result.title,
    asked: asked.map(({ kind }) => kind),
    buffer: buffers.get(resolve(file)),
    live: screen(first.updates),
    loaded: screen(second.updates),
  }),
);
