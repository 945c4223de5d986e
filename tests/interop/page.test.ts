// Tests the demo's page in Chromium, which uses HTTP/1.1 in cleartext and HTTP/2 over TLS.
// SCREENSHOTS names an output directory for screenshots of the page.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after } from "node:test";

import { launchChromium } from "./chromium.ts";
import { testWithDemo } from "./demo.ts";

const browser = await launchChromium();
after(() => browser.close());

testWithDemo("every card of the demo page shows activity, and then a clean stop", async (demo) => {
  const page = await browser.newPage({ ignoreHTTPSErrors: true, viewport: { width: 900, height: 520 } });
  page.setDefaultTimeout(15_000);
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));

  const expectCards = async (stage: string, cards: Record<string, RegExp>) => {
    await Promise.all(
      Object.entries(cards).map(([selector, hasText]) => page.locator(selector, { hasText }).waitFor()),
    ).catch(async (cause) => assert.fail(new Error(await page.innerText("main"), { cause })));
    const outputDirectory = process.env.SCREENSHOTS;
    const fileName = `page-${demo.usesTls ? "https" : "http"}-${stage}.png`;
    if (outputDirectory) await page.screenshot({ path: join(outputDirectory, fileName) });
  };

  await page.goto(demo.url);
  await expectCards("before", {
    "#state.good": /running/,
    "#slow.busy": /waiting/,
    "#events.busy": /event \d+/,
    "#socket.busy": /echo \d+/,
  });
  await demo.beginStop("SIGINT");
  await expectCards("during", { "#state.busy": /last call|draining/ });
  await expectCards("after", {
    "#state.good": /stopped/,
    "#slow.good": /answered 200.*The stop waited/,
    "#events.good": /ended cleanly.*reconnect in \d+ ms/,
    "#socket.good": /closed with 1001/,
  });
  await demo.waitForReport();
  assert.deepEqual(errors, []);
});
