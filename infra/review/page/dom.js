// Elements and requests. Names and notes only ever enter the page as text.

export const $ = (selector, inside = document) => inside.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

// Replaces a group of controls, and keeps the keyboard's place among them.
export function refill(parent, children) {
  const focused = parent.contains(document.activeElement) && document.activeElement.name;
  parent.replaceChildren(...children);
  if (focused) [...parent.querySelectorAll("button")].find((button) => button.name === focused)?.focus({ preventScroll: true });
}

export function say(target, text) {
  if (target.textContent !== (text ?? "")) target.textContent = text ?? "";
  target.hidden = !text;
}

export const many = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

async function request(address, options) {
  const response = await fetch(`api/${address}`, options).catch(() => {
    throw new Error("agefm review is not running any more. Start it again, and open its new address.");
  });
  if (response.ok) return response;
  const text = await response.text();
  throw new Error(response.headers.get("content-type")?.includes("json") ? JSON.parse(text).error : text);
}

export const fetchFrom = (name, query = {}) => request(`${name}?${new URLSearchParams(query)}`);
export const get = async (name, query) => (await fetchFrom(name, query)).json();
export async function post(name, body = {}) {
  const headers = { "content-type": "application/json" };
  return (await request(name, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
