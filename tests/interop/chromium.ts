import { execFileSync } from "node:child_process";

import { type Browser, chromium } from "playwright-core";

/** Launches the browser that CHROMIUM names, or the one on PATH. */
export function launchChromium(): Promise<Browser> {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
}
