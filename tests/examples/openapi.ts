// Checks a service's OpenAPI document with tools that we did not write: a validator and a client generator.
import assert from "node:assert/strict";
import { mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { pathToFileURL } from "node:url";

import { Validator } from "@seriousme/openapi-schema-validator";
import { generateSource } from "oazapfts";

/** The generated module. Each operation id is a function that resolves to `{ status, data, headers }`. */
export type GeneratedClient = Record<string, (...args: unknown[]) => Promise<{ status: number; data: any; headers: Headers }>>;

/** Resolves to the document at `baseUrl`, after asserting that it is valid OpenAPI 3.1 and that each `$ref` resolves. */
export async function fetchValidDocument(baseUrl: string, path = "/openapi.json") {
  const response = await fetch(baseUrl + path);
  assert.equal(response.status, 200);
  const document = await response.json();
  const validator = new Validator();
  const { valid, errors } = await validator.validate(structuredClone(document));
  assert.ok(valid, JSON.stringify(errors));
  assert.equal(validator.version, "3.1");
  return document;
}

/**
 * Validates the document at `baseUrl`, generates a client from it with oazapfts, and imports that. A function takes the
 * path parameters, the required query parameters, the body, an object of optional query parameters, and fetch options.
 * Each request is sent to `baseUrl` with `headers`.
 */
export async function generateClient(
  t: TestContext,
  baseUrl: string,
  headers: Record<string, string> = {},
): Promise<GeneratedClient> {
  const document = await fetchValidDocument(baseUrl);
  const directory = await mkdtemp(join(tmpdir(), "lastcall-openapi-"));
  t.after(() => rm(directory, { recursive: true }));
  // The generated module imports @oazapfts/runtime.
  await symlink(join(import.meta.dirname, "../../node_modules"), join(directory, "node_modules"));
  const documentPath = join(directory, "openapi.json");
  const modulePath = join(directory, "client.mts");
  await writeFile(documentPath, JSON.stringify(document));
  await writeFile(modulePath, await generateSource(documentPath));
  const client = await import(pathToFileURL(modulePath).href);
  Object.assign(client.defaults, { baseUrl, headers });
  return client;
}
