// Just enough of WebSocket to echo frames, so that the example needs no package.
import { hash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";

const [close, ping, pong] = [0x88, 0x89, 0x8a];
const maxFrameSize = 1 << 20;

/** Echoes the frame that `input` starts with, and returns its size, or 0 if it is incomplete. */
function echoFrame(input: Buffer, socket: Duplex): number {
  if (input.length < 2) return 0;
  const code = input[1] & 0x7f;
  const maskOffset = code === 127 ? 10 : code === 126 ? 4 : 2;
  if (input.length < maskOffset) return 0;
  const size = code === 127 ? Number(input.readBigUInt64BE(2)) : code === 126 ? input.readUInt16BE(2) : code;
  if (size > maxFrameSize) socket.destroy();
  const end = maskOffset + 4 + size;
  if (input.length < end) return 0;

  const head = Buffer.from([input[0] === ping ? pong : input[0], code, ...input.subarray(2, maskOffset)]);
  const payload = input.subarray(maskOffset + 4, end).map((byte, index) => byte ^ input[maskOffset + (index % 4)]);
  if (input[0] !== pong) socket.write(Buffer.concat([head, payload]));
  if (input[0] === close) socket.end();
  return end;
}

export function echoWebSocket(request: IncomingMessage, socket: Duplex): void {
  socket.on("error", () => socket.destroy()).on("end", () => socket.end());
  const key = request.headers["sec-websocket-key"];
  if (request.url !== "/ws" || !key) {
    socket.end("HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    return;
  }
  const accept = hash("sha1", `${key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`, "base64");
  socket.write(
    "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
      `Sec-WebSocket-Accept: ${accept}\r\n\r\n`,
  );
  let input = Buffer.alloc(0);
  socket.on("data", (chunk: Buffer) => {
    input = Buffer.concat([input, chunk]);
    for (let size; (size = echoFrame(input, socket)) > 0; ) input = input.subarray(size);
  });
}
