"""The headers and bodies of the scenarios. They are the same in every run."""

import json
from collections.abc import Callable
from random import Random

KIB = 1 << 10
MIB = 1 << 20
PLAINTEXT_BODY = "Hello, World!"
GREETING_JSON = f'{{"message":"{PLAINTEXT_BODY}"}}'
JSON_CONTENT_TYPE = "Content-Type: application/json"
# The floor treats each capital G as the start of a request, so these headers contain none.
BROWSER_HEADERS = (
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like gecko) Chrome/156.0.0.0 Safari/537.36",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Accept-Language: en-US,en;q=0.9,de;q=0.8",
    "Cache-Control: max-age=0",
    'Sec-Ch-Ua: "Chromium";v="156", "Not_A Brand";v="24"',
    "Sec-Ch-Ua-Mobile: ?0",
    'Sec-Ch-Ua-Platform: "Linux"',
    "Sec-Fetch-Dest: document",
    "Sec-Fetch-Mode: navigate",
    "Sec-Fetch-Site: same-origin",
    "Referer: https://shop.example/catalogue/kitchen/kettles?page=2",
    f"Cookie: session={'3f9a' * 16}; theme=dark; basket={'7c' * 60}",
)
# A paragraph with characters that JSON and forms must escape, and multibyte characters that JSON need not.
PARAGRAPH = (
    'The landlord of the old inn called "last orders" across the room, as he had done on every evening for years.\n'
    "\tNobody in the café stood up, since a pint of bitter cost 4 € and the rain had not stopped since the morning.\n"
    "Those who had ordered were served, and those who came later found the door closed and the lights already out.\n"
)
_ASCII_TABLE = bytes(range(128)) * 2

JsonObject = dict[str, object]


def format_size(size: int) -> str:
    """Returns the size as in a scenario's name, such as "4k" or "1m"."""
    return f"{size // MIB}m" if size >= MIB else f"{size // KIB}k"


def describe_size(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB" if size >= KIB else f"{size} bytes"


def get_connection_count(body_size: int) -> int:
    """Requests that are in flight at the end of a round use CPU time but are not counted, so large ones must be few."""
    return 64 if body_size <= 16 * KIB else 16 if body_size < MIB else 4 if body_size == MIB else 1


def make_random_text(size: int, seed: str) -> str:
    """Returns random ASCII, with control characters, so that a parser finds line breaks as in a binary file."""
    return Random(seed).randbytes(size).translate(_ASCII_TABLE).decode()


def encode_json(value: object) -> str:
    """Returns the text that both Lastcall and JSON.stringify write."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def make_json_array(make_element: Callable[[int], JsonObject], size: int) -> str:
    """Returns an array of about `size` bytes, and of at least one element."""
    element_size = len(encode_json(make_element(1000)).encode()) + 1
    return encode_json([make_element(index) for index in range(max(size // element_size, 1))])


def make_item(index: int) -> JsonObject:
    name = f"Kettle {index} with a {'whistle' if index % 4 else 'façade'}"
    return {"id": index, "name": name, "price": index % 97 + 0.25, "stocked": index % 3 > 0, "tags": ["home", "new"]}


def make_item_with_long_text(index: int) -> JsonObject:
    return make_item(index) | {"name": PARAGRAPH * (1 + index % 11)}


def make_time_series(index: int) -> JsonObject:
    """The odd numerator keeps each value fractional, because encoders differ in how they write a whole double."""
    generator = Random(index)
    return {
        "times": [1_800_000_000_000 + generator.randrange(10**9) for _ in range(100)],
        "values": [(generator.randrange(10**6, 10**8) | 1) / 10**6 for _ in range(100)],
    }


def make_order(index: int) -> JsonObject:
    return {
        "id": index,
        "customer": {"email": f"guest{index}@example.org", "address": {"street": f"{index} High St", "city": "Leeds"}},
        "lines": [{"product": make_item(index + offset), "quantity": offset + 1} for offset in range(1 + index % 3)],
        "labels": {"channel": "web", "coupon": f"C{index % 50}", "region": "north"},
    }
