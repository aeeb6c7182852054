// The elements of a conversation's turns.
import { renderMarkdown } from "./markdown.js";

// Strings among the children stay text.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function quietButton(label, onclick, className = "") {
  return element("button", { type: "button", className: `quiet ${className}`, onclick }, label);
}

// Browsers offer the clipboard only on loopback and over HTTPS.
function copyButton(getText) {
  const button = quietButton("Copy", () => navigator.clipboard.writeText(getText()));
  return Object.assign(button, { hidden: !navigator.clipboard });
}

export function userTurn(message, resend) {
  const turn = element("article", { className: "user" });
  const show = () =>
    turn.replaceChildren(
      element("div", { className: "text", dir: "auto" }, message.content),
      element("footer", {}, quietButton("Edit", edit, "asks")),
    );
  const edit = () => {
    const box = element("textarea", { value: message.content, dir: "auto", ariaLabel: "Edited message" });
    const submit = quietButton("Resend", () => box.value.trim() && resend(box.value), "asks");
    turn.replaceChildren(box, element("footer", {}, quietButton("Cancel", show), submit));
    box.focus();
  };
  show();
  return turn;
}

function describe({ timings, ending }) {
  if (!timings) return ending ?? "";
  const prompt = timings.cache_n + timings.prompt_n;
  const speed = `${timings.predicted_n} tokens at ${timings.predicted_per_second.toFixed(1)}/s`;
  const reading = `${timings.cache_n} of ${prompt} prompt tokens cached, the rest read in ${Math.round(timings.prompt_ms)} ms`;
  return [ending, speed, reading].filter(Boolean).join(" · ");
}

// Its update() shows what the message holds now.
export function assistantTurn(message, regenerate) {
  const reasoning = element("div", { dir: "auto" });
  const thought = element("details", { className: "thought" }, element("summary", {}, "Thought"), reasoning);
  const answer = element("div", { className: "text", dir: "auto" });
  const figures = element("span", { className: "figures" });
  const actions = [copyButton(() => message.content), quietButton("Regenerate", regenerate, "asks")];
  const turn = element("article", { className: "assistant" }, thought, answer, element("footer", {}, figures, ...actions));

  let shown = "";
  turn.update = (isStreaming) => {
    thought.hidden = !message.reasoning_content;
    reasoning.textContent = message.reasoning_content;
    // The thought is open until the answer begins, and then as the user leaves it.
    if (!shown) thought.open = !message.content;
    figures.textContent = isStreaming ? "…" : describe(message);
    if (shown === message.content) return;
    shown = message.content;
    answer.replaceChildren(renderMarkdown(shown));
    for (const code of answer.querySelectorAll("pre code")) code.after(copyButton(() => code.textContent));
  };
  turn.update(false);
  return turn;
}
