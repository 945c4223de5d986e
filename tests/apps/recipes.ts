// Reads the commands of docs/apps.md, so that the suite runs exactly what the manual shows.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

/** Splits at spaces. Single quotes are the only shell syntax that a recipe may use. */
function splitCommand(line: string): string[] {
  assert.doesNotMatch(line, /["$;|&<>\\]/, "a recipe must not need a shell");
  return [...line.matchAll(/'([^']*)'|\S+/g)].map((match) => match[1] ?? match[0]);
}

/** Maps the directory in tests/apps that a section links to, to the arguments of its `lastcall` command. */
export function readRecipes(): Map<string, string[]> {
  const manual = readFileSync(new URL("../../docs/apps.md", import.meta.url), "utf8");
  const recipes = new Map<string, string[]>();
  for (const section of manual.split(/^## /m)) {
    const name = /\]\(\.\.\/tests\/apps\/(\w+)\)/.exec(section)?.[1];
    if (!name) continue;
    const command = /^lastcall (run .*)$/m.exec(section)?.[1];
    assert.ok(command, `the section of ${name} in docs/apps.md has no "lastcall run" line`);
    recipes.set(name, splitCommand(command));
  }
  return recipes;
}
