// Creates a self-signed certificate for 127.0.0.1, and makes the clients in this process trust it.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { setDefaultCACertificates } from "node:tls";

import { getTemporaryPath } from "./temporary_directory.ts";

export const certificatePath = getTemporaryPath("certificate.pem");
export const keyPath = getTemporaryPath("key.pem");

const requestArguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=lastcall".split(" ");
execFileSync(
  "openssl",
  [...requestArguments, "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificatePath, "-keyout", keyPath],
  { stdio: "pipe" },
);
setDefaultCACertificates([readFileSync(certificatePath, "utf8")]);
