// The elements of a conversation's turns. The update() of each shows what its message holds now.
import { showAttachment } from "./attachments.js";
import { copyButton, element, quietButton, versionSwitch } from "./elements.js";
import { showMarkdown } from "./markdown.js";

export function userTurn({ content, attachments = [] }, resend, choose) {
  const files = element("div", { className: "attachments", hidden: attachments.length === 0 }, ...attachments.map(showAttachment));
  const text = element("div", { className: "text", dir: "auto", hidden: !content.trim() }, content);
  const switcher = versionSwitch(choose);
  const box = element("textarea", { dir: "auto", ariaLabel: "Edited message" });
  const edit = quietButton("Edit", () => {
    box.value = content;
    turn.replaceChildren(files, box, element("footer", {}, quietButton("Cancel", show), submit));
    box.focus();
  });
  const submit = quietButton("Resend", () => {
    if (!box.value.trim() && attachments.length === 0) return;
    show();
    resend(box.value);
  });
  const show = () => turn.replaceChildren(files, text, element("footer", {}, switcher, edit));
  const turn = element("article", { className: "user" });
  turn.update = (message, versions, isBusy) => {
    switcher.show(versions, message, isBusy);
    edit.disabled = submit.disabled = isBusy;
  };
  show();
  return turn;
}

function describe({ timings, ending, model }) {
  if (!timings) return ending ?? "";
  const prompt = timings.cache_n + timings.prompt_n;
  const speed = `${timings.predicted_n} tokens at ${timings.predicted_per_second.toFixed(1)}/s`;
  const reading = `${timings.cache_n} of ${prompt} prompt tokens cached, the rest read in ${Math.round(timings.prompt_ms)} ms`;
  return [ending, model, speed, reading].filter(Boolean).join(" · ");
}

export function assistantTurn(regenerate, choose) {
  let shown = "";
  const reasoning = element("div", { dir: "auto" });
  const thought = element("details", { className: "thought" }, element("summary", {}, "Thought"), reasoning);
  const answer = element("div", { className: "text", dir: "auto" });
  const figures = element("span", { className: "figures" });
  const bar = element("progress", { ariaLabel: "Reading the prompt" });
  const switcher = versionSwitch(choose);
  const again = quietButton("Regenerate", regenerate);
  const footer = element("footer", {}, bar, figures, switcher, copyButton(() => shown), again);
  const turn = element("article", { className: "assistant" }, thought, answer, footer);

  thought.open = true;
  // `streaming` is null for a reply that has ended, and else {progress}, of the prompt while that is being read.
  turn.update = (message, versions, isBusy, streaming) => {
    switcher.show(versions, message, isBusy);
    again.disabled = isBusy;
    thought.hidden = !message.reasoning_content;
    if (reasoning.textContent !== message.reasoning_content) reasoning.textContent = message.reasoning_content;
    const { processed, total } = streaming?.progress ?? {};
    bar.hidden = !(processed < total);
    if (!bar.hidden) bar.value = processed / total;
    figures.textContent = !streaming ? describe(message) : bar.hidden ? "…" : `Read ${processed} of ${total} tokens`;
    if (shown === message.content) return;
    // The thought is open until the answer begins, and then as the user leaves it.
    if (!shown) thought.open = false;
    shown = message.content;
    showMarkdown(answer, shown);
  };
  return turn;
}
