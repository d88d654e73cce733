// Wires the page together: the conversation, the settings and the watch on the server.

import {call, Refusal, streamReply} from "./api.js";
import {Plots} from "./plots.js";
import {Turn} from "./turn.js";

const POLL_MILLISECONDS = 1000;
const NEAR_BOTTOM_PIXELS = 80;

const element = id => document.getElementById(id);
const settings = element("settings");
const key = () => settings.elements.key.value.trim();

let conversation = newConversation();
let running = null; // The AbortController of the reply or replay in progress.
let model = null;
let refusedKey = null;

function newConversation() {
  return {messages: [], salt: crypto.getRandomValues(new Uint32Array(4)).join("-")};
}

function buildRequest(question) {
  const system = settings.elements.system.value.trim();
  const request = {messages: [...conversation.messages, {role: "user", content: question}]};
  if (system) {
    request.messages.unshift({role: "system", content: system});
  }
  for (const input of settings.querySelectorAll("input[type=number]")) {
    if (input.value !== "") {
      request[input.name] = input.valueAsNumber;
    }
  }
  return request;
}

// Follows a growing reply, unless the reader has scrolled away from it.
function keepingUp(change) {
  const scroller = element("scroller");
  const distance = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;
  change();
  if (distance < NEAR_BOTTOM_PIXELS) {
    scroller.scrollTop = scroller.scrollHeight;
  }
}

async function stream(request, onGrowth) {
  running = new AbortController();
  element("send").textContent = "Stop";
  try {
    return await streamReply(request, key(), running.signal, onGrowth);
  } finally {
    running = null;
    element("send").textContent = "Send";
  }
}

// A replay has no cache_salt, so the server reuses nothing of the first reply.
async function replay(turn, request) {
  if (running) {
    return;
  }
  keepingUp(() => turn.showVerdict("pending", "Replaying from the seed…"));
  try {
    turn.judge(await stream({...request, seed: turn.reply.seed}, again => turn.showReplay(again)));
  } catch (error) {
    turn.showVerdict("pending", error.name === "AbortError" ? "Replay stopped." : error.message);
  }
}

async function ask(question) {
  const {messages, salt} = conversation;
  const request = buildRequest(question);
  const turn = new Turn(question);
  element("turns").append(turn.element);
  element("scroller").scrollTop = element("scroller").scrollHeight;
  try {
    await stream({...request, cache_salt: salt}, reply => keepingUp(() => turn.grow(reply)));
    keepingUp(() => turn.finish(() => replay(turn, request)));
  } catch (error) {
    keepingUp(() => turn.fail(error));
  }
  if (turn.reply?.content) {
    messages.push(request.messages.at(-1), {role: "assistant", content: turn.reply.content});
  }
}

function send() {
  const question = element("message").value.trim();
  if (question && !running && settings.reportValidity()) {
    element("message").value = "";
    ask(question);
  }
}

function showStatus(kind, text) {
  element("status").dataset.kind = kind;
  if (element("status").textContent !== text) { // Or a screen reader would repeat it.
    element("status").textContent = text;
  }
}

async function poll(plots) {
  const triedKey = key();
  try {
    model ??= (await (await call("v1/models", triedKey)).json()).data[0].id;
    plots.update(await (await call("metrics", triedKey)).text(), performance.now() / 1000);
    refusedKey = null;
    showStatus("ready", model);
  } catch (error) {
    model = null;
    if (error.status === 401) {
      refusedKey = triedKey;
      showStatus("trouble", triedKey ? "Wrong API key" : "Enter an API key in the settings");
    } else {
      showStatus("trouble", error instanceof Refusal ? error.message : "No answer from the server");
    }
  }
}

async function watchServer() {
  const plots = new Plots(element("plots"));
  for (;;) {
    if (!document.hidden && key() !== refusedKey) {
      await poll(plots);
    }
    await new Promise(resolve => setTimeout(resolve, POLL_MILLISECONDS));
  }
}

element("composer").addEventListener("submit", event => {
  event.preventDefault();
  if (running) {
    running.abort();
  } else {
    send();
  }
});
element("message").addEventListener("keydown", event => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    send();
  }
});
document.addEventListener("keydown", event => {
  if (event.key === "Escape") {
    running?.abort();
  }
});
element("new-chat").addEventListener("click", () => {
  running?.abort();
  conversation = newConversation();
  element("turns").replaceChildren();
  element("message").focus();
});
watchServer();
