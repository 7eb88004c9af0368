// The life of a gateway that every test file shares.

import { rm } from "node:fs/promises";
import { after } from "node:test";

/** @typedef {{ stop(): Promise<unknown> }} Stoppable */

/**
 * Waits for a gateway to start. After the last test it is stopped, with its `servers`, and its `folder` is
 * removed. Those go at once if it does not start.
 * @template {Stoppable} Gateway
 * @param {Promise<Gateway>} starting
 * @param {string} folder
 * @param {Stoppable[]} servers
 * @param {(started: Gateway) => Promise<unknown>} [stop] for one that may have been restarted
 */
export async function share(starting, folder, servers, stop = (started) => started.stop()) {
  async function cleanUp() {
    await Promise.all(servers.map((server) => server.stop()));
    await rm(folder, { recursive: true });
  }
  const started = await starting.catch(async (error) => {
    await cleanUp();
    throw error;
  });
  after(async () => {
    await stop(started);
    await cleanUp();
  });
  return started;
}
