// Calls to the server. Paths are relative, so the console also works under a proxy's prefix.

const base = location.origin + location.pathname;

async function call(path, options) {
  const response = await fetch(new URL(path, base), options).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (response.ok) return response.json();
  const fault = await response.json().catch(() => ({}));
  const { field = response.status, message = response.statusText } = fault.error ?? {};
  throw new Error(`${field}: ${message}`);
}

export const get = (path, query = {}) => call(`${path}?${new URLSearchParams(query)}`);

export const post = (path, body) =>
  call(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });

// Half-typed words are not traffic, so they stay out of the queue and the figures.
export const parse = (request) => post("parse?keep=false", request);

export async function learn(message) {
  const receipt = await post("learn", message);
  dispatchEvent(new Event("learnt"));
  return receipt;
}
