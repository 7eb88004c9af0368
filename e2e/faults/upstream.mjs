// A REST API and two MCP servers on loopback. Each call says how it is to be mistreated.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { pipeline, Readable } from "node:stream";
import { MODERN, notification } from "../support/rpc.mjs";
import { listen } from "../support/service.mjs";
import { ownerOf } from "./ledger.mjs";

/** @typedef {import("node:http").ServerResponse} Outgoing */

const JSON_TYPE = { "content-type": "application/json" };
const STREAM_TYPE = { "content-type": "text/event-stream" };
const CHUNK = Buffer.alloc(64 << 10, "x");
const FLOOD = Array(1024).fill(CHUNK);
const FLOOD_START = '{"text":"';
const PROGRESS_STEPS = 5;
const TOOLS = [{ name: "write", inputSchema: { type: "object" } }];

/** @param {unknown} message */
const event = (message) => `data: ${JSON.stringify(message)}\n\n`;

/**
 * Calls `step` until the response closes.
 * @param {Outgoing} response
 * @param {number} everyMs
 * @param {(turn: number) => unknown} step
 */
function repeat(response, everyMs, step) {
  let turn = 0;
  const timer = setInterval(() => response.writableEnded || step(turn++), everyMs);
  response.on("close", () => clearInterval(timer));
}

/**
 * @param {Outgoing} response
 * @param {string} start
 */
function flood(response, start) {
  // The gateway is expected to hang up.
  pipeline(Readable.from([start, ...FLOOD]), response, () => {});
}

/** @type {Record<string, (response: Outgoing, reply: string) => unknown>} */
const BEHAVIOURS = {
  answer: (response, reply) => response.writeHead(200, { ...JSON_TYPE, "content-length": reply.length }).end(reply),
  late: (response, reply) => setTimeout(BEHAVIOURS.answer, 50, response, reply),
  slow: (response, reply) => setTimeout(BEHAVIOURS.answer, 1000, response, reply),
  stall() {},
  reset: (response) => response.socket?.resetAndDestroy(),
  close: (response) => response.socket?.destroy(),
  cut: (response, reply) => response.writeHead(200, JSON_TYPE).write(reply.slice(0, 9), () => response.destroy()),
  drip(response, reply) {
    response.writeHead(200, JSON_TYPE);
    repeat(response, 5, (turn) => (turn < 20 ? response.write(reply[turn]) : response.end(reply.slice(turn))));
  },
  dripForever(response) {
    response.writeHead(200, JSON_TYPE);
    repeat(response, 100, () => response.write(" "));
  },
  flood: (response) => flood(response.writeHead(200, JSON_TYPE), FLOOD_START),
  floodDeclared(response) {
    const length = FLOOD_START.length + FLOOD.length * CHUNK.length;
    flood(response.writeHead(200, { ...JSON_TYPE, "content-length": length }), FLOOD_START);
  },
  floodEvent: (response) => flood(response.writeHead(200, STREAM_TYPE), `data: ${FLOOD_START}`),
};

/** @param {import("./ledger.mjs").Ledger} ledger */
export async function startUpstream(ledger) {
  /** The older server's sessions, each with the owner of its first call. @type {Map<string, string>} */
  const sessions = new Map();
  let openReplies = 0;

  /**
   * @param {Outgoing} response
   * @param {any} request a JSON-RPC request
   */
  function callTool(response, { id, params }) {
    const { behaviour, nonce } = params.arguments;
    const reply = { jsonrpc: "2.0", id, result: { resultType: "complete", content: [{ type: "text", text: nonce }] } };
    ledger.write(nonce);
    if (behaviour !== "progress") return BEHAVIOURS[behaviour](response, JSON.stringify(reply));
    const { progressToken } = params._meta;
    /** @param {number} progress */
    const report = (progress) =>
      response.write(event(notification("notifications/progress", { progressToken, progress, message: nonce })));
    response.writeHead(200, STREAM_TYPE);
    report(0);
    repeat(response, 4000, (turn) => (turn < PROGRESS_STEPS ? report(turn + 1) : response.end(event(reply))));
  }

  /**
   * @param {import("node:http").IncomingMessage} request
   * @param {Outgoing} response
   * @param {string} body
   */
  function answer({ method, url = "", headers }, response, body) {
    const [, server, behaviour, nonce] = decodeURIComponent(url).split("/");
    if (server === "api") {
      if (method === "POST") ledger.write(nonce);
      return BEHAVIOURS[behaviour](response, JSON.stringify({ nonce, received: body.slice(0, 100) }));
    }
    const session = String(headers["mcp-session-id"]);
    if (method === "DELETE") return response.writeHead(sessions.delete(session) ? 204 : 404).end();
    if (method !== "POST") return response.writeHead(405).end();
    const message = JSON.parse(body);
    /** @param {object} result */
    const succeed = (result) => BEHAVIOURS.answer(response, JSON.stringify({ jsonrpc: "2.0", id: message.id, result }));
    if (message.method === "initialize") {
      const id = randomUUID();
      sessions.set(id, "");
      response.setHeader("mcp-session-id", id);
      const serverInfo = { name: "older", version: "1" };
      return succeed({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo });
    }
    if (server === "older" && !sessions.has(session)) {
      return response.writeHead(headers["mcp-session-id"] ? 404 : 400).end();
    }
    if (message.id === undefined) return response.writeHead(202).end();
    if (message.method === "server/discover") {
      return succeed({ resultType: "complete", supportedVersions: [MODERN], capabilities: { tools: {} } });
    }
    if (message.method !== "tools/call") return succeed({ resultType: "complete", tools: TOOLS });
    if (server === "older") {
      const owner = ownerOf(message.params.arguments.nonce);
      const first = sessions.get(session) || owner;
      if (first !== owner) ledger.violate("an upstream session served two owners", `${first} and ${owner}`);
      sessions.set(session, first);
    }
    callTool(response, message);
  }

  const server = createServer((request, response) => {
    let body = "";
    openReplies++;
    response.on("close", () => openReplies--);
    request.on("data", (chunk) => (body += chunk)).on("end", () => answer(request, response, body));
  });
  // An idle connection that closes just as the gateway reuses it would be a fault that nobody planned.
  server.keepAliveTimeout = 0;
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    openReplies: () => openReplies,
    forgetSessions: () => sessions.clear(),
    stop: () => server.close().closeAllConnections(),
  };
}
