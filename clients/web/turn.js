// One question and its reply on the page. A model's text is only ever set as textContent.

function sameReply(a, b) {
  return a.content === b.content && a.reasoning === b.reasoning && a.tokens === b.tokens &&
         a.logprobs.length === b.logprobs.length &&
         a.logprobs.every((logprob, index) => logprob === b.logprobs[index]);
}

function describe(reply) {
  const seconds = (reply.lastMilliseconds - reply.firstMilliseconds) / 1000;
  const parts = [`${reply.finishReason === "length" ? "cut at " : ""}${reply.tokens} tokens`];
  if (reply.tokens > 1 && seconds > 0) {
    parts.push(`${((reply.tokens - 1) / seconds).toFixed(0)} tok/s`);
  }
  parts.push(`first in ${reply.firstMilliseconds.toFixed(0)} ms`, `seed ${reply.seed}`);
  return parts.join(" · ");
}

export class Turn {
  constructor(question) {
    this.element = document.querySelector("#turn").content.firstElementChild.cloneNode(true);
    this.write(".question", question);
    this.element.ariaBusy = true;
  }

  write(selector, text) {
    this.element.querySelector(selector).textContent = text;
  }

  grow(reply) {
    this.reply = reply;
    this.write(".reasoning", reply.reasoning.trim());
    this.write(".answer span", reply.content);
  }

  finish(onReplay) {
    this.element.ariaBusy = false;
    this.write(".figures", describe(this.reply));
    const button = this.element.querySelector(".replay");
    button.hidden = false;
    button.addEventListener("click", onReplay);
  }

  fail(error) {
    this.element.ariaBusy = false;
    if (error.name === "AbortError") {
      this.write(".figures", "stopped");
    } else {
      this.write(".failure", error.message);
    }
  }

  // Marks as much of the answer as the replay has matched so far.
  showReplay(replay) {
    if (this.reply.content.startsWith(replay.content)) {
      this.write(".answer mark", replay.content);
      this.write(".answer span", this.reply.content.slice(replay.content.length));
    }
  }

  showVerdict(kind, text) {
    this.element.querySelector(".verdict").dataset.kind = kind;
    this.write(".verdict", text);
    this.showReplay({content: ""});
  }

  judge(replay) {
    if (sameReply(this.reply, replay)) {
      const tokens = `all ${replay.tokens} tokens and their log-probabilities`;
      this.showVerdict("same", `Identical: ${tokens}, bit for bit.`);
    } else if (replay.fingerprint !== this.reply.fingerprint) {
      this.showVerdict("different", "Different: the server's model or settings have changed.");
    } else {
      this.showVerdict("different", "Different. This should never happen.");
    }
  }
}
