// Requests to the server. The key lasts as long as the tab.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export function setKey(key) {
  sessionStorage.setItem("weir.key", key);
}

export async function request(path, options = {}) {
  const key = sessionStorage.getItem("weir.key");
  const response = await fetch(path, { ...options, headers: key ? { Authorization: `Bearer ${key}` } : {} });
  if (response.ok) return response;
  // A proxy's errors are not JSON, and those of Ollama's routes are strings.
  const body = await response.json().catch(() => null);
  throw new Refusal(body?.error?.message ?? body?.error ?? `The server answered with status ${response.status}.`, response.status);
}

// Gives the chunks of Chat Completions, once the server has accepted the request.
export async function streamChat(body, signal) {
  const streamed = JSON.stringify({ ...body, stream: true, stream_options: { include_usage: true }, return_progress: true });
  return chunksOf(await request("v1/chat/completions", { method: "POST", body: streamed, signal }));
}

export async function* linesOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let piece; !(piece = await reader.read()).done; ) {
    const lines = (unfinished + piece.value).split("\n");
    unfinished = lines.pop();
    yield* lines;
  }
}

async function* chunksOf(response) {
  for await (const line of linesOf(response)) {
    if (!line.startsWith("data: ")) continue;
    if (line === "data: [DONE]") return;
    const chunk = JSON.parse(line.slice("data: ".length));
    if (chunk.error) throw new Refusal(chunk.error.message);
    yield chunk;
  }
  throw new Refusal("The connection ended before the reply did.");
}
