// What a Worker leaves to its runtime and the others to libraries. All must agree.

import assert from "node:assert/strict";
import { constants, generateKeyPairSync, sign } from "node:crypto";
import { after, before, describe, it } from "node:test";
import { api, createShop, GET_ITEM, managed } from "./support/managed.mjs";
import { json, startMockApi } from "./support/mock-api.mjs";
import { answerOf, postModern } from "./support/rpc.mjs";

const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });
const PAIRS = {
  ...Object.fromEntries(["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"].map((name) => [name, rsa])),
  ES256: generateKeyPairSync("ec", { namedCurve: "P-256" }),
  ES384: generateKeyPairSync("ec", { namedCurve: "P-384" }),
  EdDSA: generateKeyPairSync("ed25519"),
};
const encode = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");

describe("the runtime's own", () => {
  let issuer;

  function token(alg, header = {}) {
    const claims = { iss: issuer.url, sub: "ann", aud: "shop", exp: Math.floor(Date.now() / 1000) + 600 };
    const message = `${encode({ alg, kid: alg, ...header })}.${encode(claims)}`;
    const signature = sign(alg === "EdDSA" ? null : `sha${alg.slice(2)}`, Buffer.from(message), {
      key: PAIRS[alg].privateKey,
      dsaEncoding: "ieee-p1363",
      ...(alg.startsWith("PS") && { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: alg.slice(2) / 8 }),
    });
    return `${message}.${signature.toString("base64url")}`;
  }

  const ask = (token, method = "tools/list", params = {}) =>
    postModern(managed.url("signed"), method, params, { authorization: `Bearer ${token}` });

  before(async () => {
    issuer = await startMockApi();
    const keys = Object.entries(PAIRS).map(([kid, pair]) => ({ kid, ...pair.publicKey.export({ format: "jwk" }) }));
    issuer.record(json(200, { keys: [{ kid: "RS256", kty: "RSA", n: "!", e: "" }, ...keys] }));
    await createShop("signed", { oauth: { issuer: issuer.url, jwks_uri: `${issuer.url}/keys`, audience: "shop" } });
  });

  after(() => issuer?.stop());

  for (const alg of Object.keys(PAIRS)) {
    it(`${alg} takes the issuer's signature, of this token alone`, async () => {
      const [good, other] = [token(alg), token(alg, { typ: "at+jwt" })];
      assert.equal((await ask(good)).status, 200);
      const message = good.slice(0, good.lastIndexOf("."));
      for (const signature of [other.split(".")[2], "", "AAAA"]) {
        assert.equal((await ask(`${message}.${signature}`)).status, 401, signature);
      }
    });
  }

  for (const [charset, hex, text] of [
    ["gbk", "b2e8bcdb", "茶价"],
    ["shift_jis", "82a89283", "お茶"],
    ["euc-kr", "c2f7", "차"],
    ["big5", "aff9", "茶"],
    ["iso-8859-1", "e980", "é€"],
    ["koi8-r", "dec1ca", "чай"],
    ["utf-8", "fffe3683fffe", "茶\ufeff"],
    ["gbk", "b2e8ff", "茶\ufffd"],
  ]) {
    it(`${charset} decodes ${hex}`, async () => {
      const type = { "content-type": `text/plain; charset=${charset}` };
      api.record((response) => response.writeHead(200, type).end(Buffer.from(hex, "hex")));
      const { content } = (await answerOf(await ask(token("ES256"), "tools/call", GET_ITEM))).result;
      assert.equal(content[0].text, text);
      assert.equal(/not valid/.test(content[1]?.text), text.includes("\ufffd"));
    });
  }
});
