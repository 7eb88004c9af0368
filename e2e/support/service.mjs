// A server that runs as a child process.

import { spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { waitFor } from "./wait.mjs";

// Starting may include a build from nothing.
const START_LIMIT_MS = 30 * 60_000;

/**
 * Binds `server` to a free loopback port, and returns the port.
 * @param {import("node:net").Server} server
 */
export async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return /** @type {import("node:net").AddressInfo} */ (server.address()).port;
}

/** Below the ports that the system hands out, so that none is taken while its server starts. */
let lastPort = randomInt(11_000, 30_000);

/** @returns {Promise<number>} */
export async function freePort() {
  const [probe, port] = [createServer(), ++lastPort];
  try {
    await once(probe.listen(port, "127.0.0.1"), "listening");
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code === "EADDRINUSE") return freePort();
    throw error;
  }
  await once(probe.close(), "close");
  return port;
}

/**
 * Runs a server, and returns once `healthUrl` answers with `healthyStatus`, or else with any success.
 * `output` grows by each line that the server writes.
 * @param {string} program
 * @param {string[]} args
 * @param {string} healthUrl
 * @param {import("node:child_process").SpawnOptionsWithoutStdio} options
 * @param {number} [healthyStatus]
 */
export async function startService(program, args, healthUrl, options, healthyStatus = undefined) {
  const child = spawn(program, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  /** @type {string[]} */
  const output = [];
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on("line", (line) => output.push(line));
  }
  const exited = once(child, "exit");
  const terminate = () => child.kill("SIGTERM");
  process.once("exit", terminate);

  async function stop() {
    process.off("exit", terminate);
    terminate();
    await exited;
  }

  async function isHealthy() {
    if (child.exitCode !== null || child.signalCode !== null) throw new Error("it exited");
    const reply = await fetch(healthUrl, { signal: AbortSignal.timeout(10_000) }).catch(() => undefined);
    await reply?.body?.cancel();
    return healthyStatus ? reply?.status === healthyStatus : reply?.ok;
  }

  try {
    await waitFor(healthUrl, isHealthy, START_LIMIT_MS);
  } catch (cause) {
    await stop();
    throw new Error(`${program} ${args.join(" ")} did not start:\n${output.slice(-40).join("\n")}`, { cause });
  }
  return { output, stop };
}
