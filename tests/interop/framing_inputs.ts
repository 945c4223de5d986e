// Generates pipelines of HTTP/1 requests whose framing is valid, unusual or invalid.
// Each string holds bytes as Latin-1.

/** A xorshift generator, so that a seed reproduces an input. */
export class SeededRandom {
  #state: number;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x9e3779b1) | 1;
  }

  /** Returns an integer from 0 to `limit` - 1. */
  nextInt(limit: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return (this.#state >>> 8) % limit;
  }

  pickItem<T>(choices: readonly T[]): T {
    return choices[this.nextInt(choices.length)];
  }

  /** Returns one of `variants` once in `oneIn` calls, and else `normal`, so that one defect rarely masks another. */
  pickVariant(normal: string, variants: readonly string[], oneIn = 12): string {
    return this.nextInt(oneIn) === 0 ? this.pickItem(variants) : normal;
  }
}

const smuggledRequest = "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\n\r\nX";
const bodies = ["", "a", "hello", "0123456789abcdef!", "\r\n", "0\r\n\r\n", "1\r\nZ\r\n0\r\n\r\n", smuggledRequest];
const spaces = ["", "  ", "\t", " \t", "\v", "\f", "\0", "\xa0", "\r", "\n", "\r\n "];
const codings = ["Chunked", "CHUNKED", "identity", "gzip, chunked", "chunked, gzip", "chunked, chunked", ",chunked"];
const malformedCodings = ["chunked,", "chunked;a=b", '"chunked"', "xchunked", "chunke", "chun\xe2\x84\xaaed", ""];
const extensions = [";a", ";a=b", ';a="b"', ';a="b\\"c"', ';a=";"', ";a;b=c", ";a=0"];
const malformedExtensions = [
  ";",
  " ;a",
  "; a = b",
  ";a=",
  ';a="',
  ';a="\n"',
  ';a="\r\n"',
  ";a\rb",
  ";\n",
  " ",
  "\t",
  ",1",
];
const otherFields = [
  ["Connection", "close"],
  ["Connection", "keep-alive"],
  ["Connection", "keep-alive, close"],
  ["Connection", "Content-Length"],
  ["Proxy-Connection", "close"],
  ["Expect", "100-continue"],
  ["Trailer", "Content-Length"],
  ["Content_Length", "3"],
  ["Content-Length2", "3"],
  ["Transfer_Encoding", "chunked"],
  ["X", "Content-Length: 3"],
  ["X", ""],
];

function generateLineEnd(random: SeededRandom): string {
  return random.pickVariant("\r\n", ["\n", "\r", "\r\r\n", "\n\r", "\r\n\r\n", " \r\n"], 150);
}

function generateField(random: SeededRandom, name: string, value: string): string {
  const generateSpace = (normal: string, oneIn: number) => random.pickVariant(normal, spaces, oneIn);
  const casedName = random.pickVariant(name, [name.toLowerCase(), name.toUpperCase()], 4);
  const paddedName = generateSpace("", 120) + casedName + generateSpace("", 120);
  const paddedValue = generateSpace(" ", 20) + value + generateSpace("", 20);
  return `${paddedName}:${paddedValue}${generateLineEnd(random)}`;
}

function formatNumber(random: SeededRandom, value: number, radix: number): string {
  const text = random.pickVariant(value.toString(radix), [value.toString(radix).toUpperCase()], 2);
  const overflowed = [32n, 64n].map((bits) => ((1n << bits) + BigInt(value)).toString(radix));
  const offByOne = [value + 1, value - 1].map((other) => other.toString(radix));
  const prefixed = ["+", "-", "0x", " "].map((prefix) => prefix + text);
  const suffixed = [".0", "e0", "_", ` ${text}`, `,${text}`, `, ${text}`].map((suffix) => text + suffix);
  const padded = random.pickVariant(text, [`0${text}`, text.padStart(17, "0"), text.padStart(40, "0")], 8);
  return random.pickVariant(padded, ["", ...overflowed, ...offByOne, ...prefixed, ...suffixed], 25);
}

function encodeChunked(random: SeededRandom, body: string): string {
  const generateSizeLine = (size: number) =>
    formatNumber(random, size, 16) +
    random.pickVariant(random.pickVariant("", extensions, 4), malformedExtensions, 30) +
    generateLineEnd(random);
  let text = "";
  for (let rest = body; rest !== "";) {
    const size = 1 + random.nextInt(rest.length + 8);
    text += generateSizeLine(Math.min(size, rest.length)) + rest.slice(0, size) + generateLineEnd(random);
    rest = rest.slice(size);
  }
  text += generateSizeLine(0);
  while (random.nextInt(4) === 0) {
    const name = random.pickVariant("Sum", ["Content-Length", "Transfer-Encoding", "Connection", "Host"], 3);
    text += generateField(random, name, random.pickItem(["3", "chunked", "close", "keep-alive"]));
  }
  return text + generateLineEnd(random);
}

function generateRequest(random: SeededRandom): string {
  const body = random.pickItem(bodies);
  const makeLengthField = () => generateField(random, "Content-Length", formatNumber(random, body.length, 10));
  const makeCodingField = () =>
    generateField(random, "Transfer-Encoding", random.pickVariant("chunked", [...codings, ...malformedCodings]));
  const isChunked = random.nextInt(2) === 0;
  const fields = [generateField(random, "Host", "a")];
  const insertField = (line: string) => fields.splice(random.nextInt(fields.length + 1), 0, line);
  if (random.nextInt(20) > 0) insertField(isChunked ? makeCodingField() : makeLengthField());
  if (random.nextInt(20) === 0) insertField(random.pickItem([makeLengthField, makeCodingField])());
  while (random.nextInt(4) === 0) {
    const [name, value] = random.pickItem(otherFields);
    insertField(generateField(random, name, value));
  }
  const start = random.pickVariant("", ["\r\n", "\r\n\r\n", "\n", " "], 20);
  const method = random.pickVariant("POST", ["GET", "PUT", "DELETE", "OPTIONS"]);
  const target = random.pickVariant("/echo", ["/echo?a", "http://a/echo", "/other"]);
  const version = random.pickVariant("HTTP/1.1", ["HTTP/1.0", "HTTP/1.0", "HTTP/1.2", "HTTP/0.9", "http/1.1"], 20);
  const requestLine = `${start}${method} ${target} ${version}${generateLineEnd(random)}`;
  const head = requestLine + fields.join("") + generateLineEnd(random);
  return head + (isChunked ? encodeChunked(random, body) : body);
}

function mutateText(random: SeededRandom, text: string): string {
  const index = random.nextInt(text.length + 1);
  const copyStart = random.nextInt(text.length + 1);
  const insertion = random.pickItem([
    "",
    random.pickItem([...'\r\n \t:;,"0f']),
    String.fromCharCode(random.nextInt(256)),
    text.slice(copyStart, copyStart + random.nextInt(30)),
  ]);
  return text.slice(0, index) + insertion + text.slice(index + random.nextInt(3));
}

export function generatePipeline(random: SeededRandom): string {
  let text = Array.from({ length: 1 + random.nextInt(3) }, () => generateRequest(random)).join("");
  while (random.nextInt(4) === 0) text = mutateText(random, text);
  // A valid request at the end reveals where each parser ended the previous request.
  return `${text}POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\nend`;
}
