// Tests lastcall-webapp with Chromium, curl and Node.js. SCREENSHOTS names an output directory for a screenshot.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { promisify } from "node:util";

import { launchChromium } from "../interop/chromium.ts";
import { listenOnFreePort } from "../interop/loopback.ts";
import type { Environment } from "../interop/program.ts";
import { getTemporaryPath } from "../interop/temporary_directory.ts";
import { getProgramPath, startExample } from "./example.ts";
import { generateClient } from "./openapi.ts";

const browser = await launchChromium();
after(() => browser.close());

/** The variable keeps the generated cookie key in the test's directory. */
const stateEnvironment = { XDG_STATE_HOME: getTemporaryPath("state"), THREADS: "2" };

/** Its name needs escaping, and its content resembles a boundary. */
const guestList = { name: 'guests "ü" <b>.txt', mimeType: "text/plain", buffer: Buffer.from("Ada\r\n--\n".repeat(5e4)) };
const expectedUpload = {
  title: "Friday ✓",
  files: [{ filename: guestList.name, contentType: "text/plain", byteCount: 400_000, lineCount: 100_000 }],
};

/** Starts the service with no supervisor, and logs in as Ada. */
async function startAndLogIn(t: TestContext, env: Environment = {}) {
  const service = await startExample(t, "lastcall-webapp", { ...stateEnvironment, ...env });
  const body = new URLSearchParams({ name: "Ada" });
  const response = await fetch(`${service.url}/login`, { method: "POST", body, redirect: "manual" });
  return { ...service, cookie: response.headers.getSetCookie()[0].split(";")[0] };
}

test("Chromium logs in, orders and uploads across a restart, also from another origin", async (t) => {
  const otherServer = createServer((_, response) => response.end("<!doctype html>"));
  const otherPort = await listenOnFreePort(otherServer);
  const env = { ...stateEnvironment, CORS_ORIGINS: `127.0.0.1:${otherPort}` };
  const supervisor = await startExample(t, "lastcall", env, ["run", "--", getProgramPath("lastcall-webapp")]);
  const context = await browser.newContext({ viewport: { width: 820, height: 520 } });
  context.setDefaultTimeout(30_000);
  const errors: Error[] = [];
  context.on("weberror", (event) => errors.push(event.error()));
  const page = await context.newPage();
  const waitForResult = (hasText: string) => page.locator("#result", { hasText }).waitFor();

  const firstResponse = await page.goto(supervisor.url);
  assert.match(firstResponse?.headers()["content-encoding"] ?? "", /^(zstd|br|gzip)$/);
  await page.getByLabel("Name").fill("Ada <i>é;");
  await page.getByRole("button", { name: "Log in" }).click();
  await page.getByLabel("Drink").selectOption("stout");
  assert.equal(await page.evaluate("document.cookie"), "");
  await page.getByLabel("Count").fill("21");
  await page.getByRole("button", { name: "Get quote" }).click();
  await waitForResult("count must be");

  // The page keeps calling the API until the old process has exited.
  await page.evaluate(`globalThis.statuses = (async () => {
    const statuses = new Set();
    const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: '{"item":"cider"}' };
    do statuses.add((await fetch("/api/quotes", options)).status); while (!globalThis.hasRestarted);
    return [...statuses];
  })(); undefined`);
  supervisor.child.kill("SIGHUP");
  await supervisor.waitForLogRecord("took over");
  assert.equal((await supervisor.waitForLogRecord("stopped")).exit_code, 0);
  assert.deepEqual(await page.evaluate("globalThis.hasRestarted = true; statuses"), [200]);

  await page.reload();
  await page.getByLabel("Drink").selectOption("stout");
  await page.getByLabel("Count").fill("2");
  await page.getByRole("button", { name: "Get quote" }).click();
  await waitForResult("2 × stout for Ada <i>é;: €10.40");
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, "webapp.png") });

  await page.getByRole("link", { name: "Upload" }).click();
  await page.getByLabel("Title").fill(expectedUpload.title);
  await page.getByLabel("Files").setInputFiles(guestList);
  const uploadResponse = page.waitForResponse("**/api/uploads");
  await page.getByRole("button", { name: "Upload" }).click();
  assert.deepEqual(await (await uploadResponse).json(), expectedUpload);
  await waitForResult(`${guestList.name}: 100000 lines`);

  const otherPage = await context.newPage();
  const postFromOtherPage = (path: string, order: object) =>
    otherPage.evaluate(
      async ([url, body]) => {
        const headers = { "Content-Type": "application/json" };
        return (await fetch(url, { method: "POST", credentials: "include", headers, body })).status;
      },
      [supervisor.url + path, JSON.stringify(order)],
    );
  await otherPage.goto(`http://localhost:${otherPort}`);
  await assert.rejects(postFromOtherPage("/api/quotes", { item: "cider" }), /Failed to fetch/);
  await otherPage.goto(`http://127.0.0.1:${otherPort}`);
  assert.equal(await postFromOtherPage("/api/quotes", { item: "cider" }), 200);
  assert.equal(await postFromOtherPage("/api/quotes", { item: "tea" }), 400);
  assert.equal(await postFromOtherPage("/api/missing", {}), 404);
  assert.equal((await otherPage.goto(`${supervisor.url}/api/missing`))?.status(), 404);

  await page.getByRole("button", { name: "Log out" }).click();
  await page.getByRole("button", { name: "Log in" }).waitFor();
  await otherPage.goto(`http://127.0.0.1:${otherPort}`);
  assert.equal(await postFromOtherPage("/api/quotes", { item: "cider" }), 401);

  assert.deepEqual(errors, []);
  await context.close();
  supervisor.child.kill("SIGINT");
  assert.equal(await supervisor.exitCode, 0, supervisor.log.text);
});

test("uploads from curl and from Node's FormData are read like Chromium's", async (t) => {
  const { url, cookie } = await startAndLogIn(t);
  const body = new FormData();
  body.append("title", expectedUpload.title);
  body.append("file", new File([guestList.buffer], guestList.name, { type: guestList.mimeType }));
  const response = await fetch(`${url}/api/uploads`, { method: "POST", headers: { cookie }, body });
  assert.deepEqual(await response.json(), expectedUpload);

  const path = getTemporaryPath(guestList.name);
  writeFileSync(path, guestList.buffer);
  const formArguments = ["--form", `title=${expectedUpload.title}`, "--form", `file=@${path}`];
  for (const protocol of ["--http1.1", "--http2-prior-knowledge"]) {
    const curlArguments = ["--noproxy", "*", protocol, "--cookie", cookie, ...formArguments, `${url}/api/uploads`];
    assert.deepEqual(JSON.parse((await promisify(execFile)("curl", curlArguments)).stdout), expectedUpload);
  }
});

test("the OpenAPI document is valid, and a client that is generated from it calls the API", async (t) => {
  const { url, cookie } = await startAndLogIn(t);
  const api = await generateClient(t, url, { cookie });
  assert.deepEqual((await api.getApiMe()).data, { name: "Ada" });
  assert.deepEqual((await api.getApiMenu({ maxCents: 400 })).data, [{ name: "lemonade", priceCents: 300 }]);
  assert.partialDeepStrictEqual(await api.postApiQuotes({ item: "stout", count: 2 }), {
    status: 200,
    data: { customer: "Ada", totalCents: 1040 },
  });
  assert.partialDeepStrictEqual(await api.postApiQuotes({ item: "tea", count: 0 }), {
    status: 400,
    data: { fields: [{ field: "item" }, { field: "count" }] },
  });
  const file = new File([guestList.buffer], guestList.name, { type: guestList.mimeType });
  assert.deepEqual((await api.postApiUploads({ title: expectedUpload.title, file })).data, expectedUpload);
});

test("a menu service with a malformed response gives 502 in the format of on_error", async (t) => {
  const menuPort = await listenOnFreePort(createServer((_, response) => response.end("{}")));
  const { url } = await startAndLogIn(t, { MENU_URL: `http://127.0.0.1:${menuPort}` });
  const problem = await (await fetch(`${url}/api/menu`, { headers: { "X-Request-Id": "test" } })).json();
  assert.partialDeepStrictEqual(problem, { status: 502, requestId: "test" });
});
