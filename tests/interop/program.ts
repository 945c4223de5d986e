// Child processes that are killed when their test ends.
import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Readable } from "node:stream";
import type { TestContext } from "node:test";

export type Environment = Record<string, string>;

/** Accumulates the text of a stream, so that a test can wait for a pattern to appear in it. */
export class OutputBuffer {
  text = "";
  readonly #stream: Readable;

  constructor(stream: Readable) {
    this.#stream = stream.setEncoding("utf8").on("data", (chunk: string) => (this.text += chunk));
  }

  /** Resolves to the first match of `pattern`, or rejects if the stream ends without one. */
  waitForMatch(pattern: RegExp): Promise<string> {
    return new Promise((resolve, reject) => {
      const searchText = () => {
        const match = pattern.exec(this.text);
        if (match) resolve(match[0]);
        else if (this.#stream.readableEnded) reject(new Error(`the output does not match ${pattern}:\n${this.text}`));
      };
      this.#stream.on("data", searchText).on("end", searchText);
      searchText();
    });
  }
}

/** The child inherits only PATH, so that the caller's proxy and service settings cannot affect the test. */
export function spawnProgram(t: TestContext, command: string, args: string[], env: Environment = {}, cwd?: string) {
  const child = spawn(command, args, { cwd, env: { PATH: process.env.PATH, ...env } });
  t.after(() => child.kill("SIGKILL"));
  const exitCode = once(child, "close").then(([code]) => code as number | null);
  return { child, exitCode, stdout: child.stdout, stderr: new OutputBuffer(child.stderr) };
}
