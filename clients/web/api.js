// Calls to the server. Paths are relative, so the page also works under a proxy's prefix.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function call(path, key, options = {}) {
  const headers = {"Content-Type": "application/json"};
  if (key) {
    headers.Authorization = `Bearer ${key}`;
  }
  const response = await fetch(path, {...options, headers, cache: "no-store"});
  if (response.ok) {
    return response;
  }
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `The server answers ${response.status}.`;
  throw new Refusal(message, response.status);
}

async function* readEvents(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (;;) {
    const {value, done} = await reader.read();
    if (done) {
      throw new Error("The connection closed before the reply ended.");
    }
    const events = (pending + value).split("\n\n");
    pending = events.pop();
    for (const event of events.filter(event => event.startsWith("data: "))) {
      if (event === "data: [DONE]") {
        return;
      }
      yield JSON.parse(event.slice("data: ".length));
    }
  }
}

// Streams one chat reply. `onGrowth` sees the reply after each event, and the whole is returned.
export async function streamReply(request, key, signal, onGrowth) {
  const streamed =
      {...request, logprobs: true, stream: true, stream_options: {include_usage: true}};
  const body = JSON.stringify(streamed);
  const began = performance.now();
  const response = await call("v1/chat/completions", key, {method: "POST", body, signal});

  const reply = {content: "", reasoning: "", logprobs: []};
  for await (const event of readEvents(response)) {
    if (event.error) {
      throw new Error(event.error.message);
    }
    const choice = event.choices[0];
    reply.content += choice?.delta?.content ?? "";
    reply.reasoning += choice?.delta?.reasoning ?? "";
    reply.logprobs.push(...(choice?.logprobs?.content ?? []).map(entry => entry.logprob));
    reply.finishReason ??= choice?.finish_reason;
    reply.seed ??= event.seed;
    reply.fingerprint ??= event.system_fingerprint;
    reply.tokens ??= event.usage?.completion_tokens;
    reply.lastMilliseconds = performance.now() - began;
    reply.firstMilliseconds ??= reply.lastMilliseconds;
    onGrowth(reply);
  }
  return reply;
}
