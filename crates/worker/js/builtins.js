// The core's `Builtins`, on the web's APIs; src/host.rs declares them to Rust.

/**
 * Throws at an invalid sequence, if `fatal`.
 * @param {string} charset
 * @param {Uint8Array} bytes
 * @param {boolean} fatal
 */
export function decode(charset, bytes, fatal) {
  return new TextDecoder(charset, { fatal, ignoreBOM: true }).decode(bytes);
}

/** @type {Record<string, string>} */
const SCHEMES = { RS: "RSASSA-PKCS1-v1_5", PS: "RSA-PSS", ES: "ECDSA", Ed: "Ed25519" };

/**
 * Rejects if the key cannot be used.
 * @param {string} jwk
 * @param {string} algorithm
 * @param {string} message
 * @param {string} signature
 */
export async function verify(jwk, algorithm, message, signature) {
  // The core has judged the other members, and the runtime would refuse some that it allows.
  const { kty, crv, n, e, x, y } = JSON.parse(jwk);
  const bits = Number(algorithm.slice(2)) || 0;
  const scheme = { name: SCHEMES[algorithm.slice(0, 2)], hash: `SHA-${bits}`, namedCurve: crv, saltLength: bits / 8 };
  const key = await crypto.subtle.importKey("jwk", { kty, crv, n, e, x, y }, scheme, false, ["verify"]);
  const signed = Uint8Array.fromBase64(signature, { alphabet: "base64url" });
  return crypto.subtle.verify(scheme, key, signed, new TextEncoder().encode(message));
}
