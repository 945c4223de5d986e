// A temporary directory that is removed when this process exits.
import { mkdtempDisposableSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const directory = mkdtempDisposableSync(join(tmpdir(), "lastcall-interop-"));
process.on("exit", () => directory.remove());

export const getTemporaryPath = (name: string): string => join(directory.path, name);
