// `fixtures/gateway.toml` before a mock API: started on first import, and shared by every test file.

import { randomUUID } from "node:crypto";
import { appendFile, cp, mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { newKey, startGateway } from "./gateway.mjs";
import { startMockApi } from "./mock-api.mjs";
import { share } from "./shared.mjs";

const folder = await mkdtemp(join(tmpdir(), "edgemcp-e2e-"));
await cp(new URL("../fixtures", import.meta.url), folder, { recursive: true });
export const config = join(folder, "gateway.toml");

/** The number of tools of the gateway `large`. */
export const LARGE_COUNT = 2400;
const reports = Array.from({ length: LARGE_COUNT }, (_, number) => [
  `/reports/${number}`,
  { get: { operationId: `report${number}`, description: "Words. ".repeat(125), responses: {} } },
]);
const large = { openapi: "3.1.0", info: { title: "Reports", version: "1" }, paths: Object.fromEntries(reports) };
await writeFile(join(folder, "large.json"), JSON.stringify(large));

/**
 * @param {string} name
 * @param {string} gatewayId
 */
async function addKey(name, gatewayId) {
  const { key, toml } = newKey(name, gatewayId);
  await appendFile(config, toml);
  return key;
}

export const keys = {
  ci: await addKey("ci", "default"),
  audited: await addKey("audited", "default"),
  colleague: await addKey("colleague", "default"),
  partner: await addKey("partner", "partners"),
};
/** Has characters that a shell or a dotenv file would take for syntax. */
export const SHOP_TOKEN = `${randomUUID()}#$HOME'"\\n=`;
export const api = await startMockApi();
export const gateway = await share(startGateway(config, { SHOP_URL: api.url, SHOP_TOKEN }), folder, [api]);
