import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

import { after } from "next/server";

export async function POST(request) {
  const { id } = await request.json();
  await sleep(20);
  // The SIGTERM handler of `next start` waits for these callbacks, so the last orders depend on its completion.
  after(async () => {
    await sleep(300);
    appendFileSync(process.env.JOURNAL, `order ${id}\n`);
  });
  return Response.json({ id, port: process.env.PORT });
}
