const { login, logout, order, upload } = Object.fromEntries([...document.forms].map((form) => [form.id, form]));
const result = /** @type {HTMLElement} */ (document.getElementById("result"));

/** @param {number} cents */
const formatPrice = (cents) => (cents / 100).toLocaleString("en", { style: "currency", currency: "EUR" });

/**
 * Returns the JSON body of a call to the API, or throws an error that lists each invalid field.
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function callApi(path, options) {
  const response = await fetch(`/api${path}`, options);
  const body = await response.json();
  if (response.ok) return body;
  /** @type {{ field: string, message: string }[]} */
  const fields = body.fields;
  throw new Error(fields.map(({ field, message }) => `${field} ${message}`).join("\n") || body.detail);
}

/** @param {() => Promise<string>} getText */
async function showResult(getText) {
  try {
    result.textContent = await getText();
    result.className = "";
  } catch (error) {
    result.textContent = /** @type {Error} */ (error).message;
    result.className = "error";
  }
}

async function requestQuote() {
  const { item, count, note } = Object.fromEntries(new FormData(order));
  const body = JSON.stringify({ item, count: Number(count), note: note || null });
  const quote = await callApi("/quotes", { method: "POST", headers: { "Content-Type": "application/json" }, body });
  return `${quote.details.count} × ${quote.details.item} for ${quote.customer}: ${formatPrice(quote.totalCents)}`;
}

async function uploadFiles() {
  const summary = await callApi("/uploads", { method: "POST", body: new FormData(upload) });
  const lines = [summary.title];
  for (const file of summary.files) lines.push(`${file.filename}: ${file.lineCount} lines, ${file.byteCount} bytes`);
  return lines.join("\n").trim();
}

async function loadMenu() {
  for (const { name, priceCents } of await callApi("/menu")) {
    order.querySelector("select")?.add(new Option(`${name}, ${formatPrice(priceCents)}`, name));
  }
  return "";
}

const user = await callApi("/me").catch(() => null);

function showCurrentPage() {
  const page = !user ? login : location.pathname === "/upload" ? upload : order;
  for (const form of [login, order, upload]) form.hidden = form !== page;
  result.textContent = "";
}

for (const link of document.querySelectorAll("nav a:not([target])")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    history.pushState(null, "", link.getAttribute("href"));
    showCurrentPage();
  });
}
addEventListener("popstate", showCurrentPage);
document.addEventListener("submit", (event) => {
  if (event.target !== order && event.target !== upload) return;
  event.preventDefault();
  void showResult(event.target === order ? requestQuote : uploadFiles);
});

logout.hidden = !user;
logout.querySelector("span")?.append(user?.name ?? "");
showCurrentPage();
if (user) await showResult(loadMenu);
