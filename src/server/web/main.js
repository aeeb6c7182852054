import { request, setKey, streamChat } from "./client.js";
import { showMemory } from "./memory.js";
import { newConversation, remove, save, savedConversations } from "./storage.js";
import { assistantTurn, element, quietButton, userTurn } from "./turns.js";

const REDRAW_MILLISECONDS = 60;
const POLL_MILLISECONDS = 2000;

const page = new Proxy({}, { get: (_, id) => document.getElementById(id) });
let conversation;
let running = null; // the AbortController of the reply in progress

function notify(message) {
  Object.assign(page.notice, { textContent: message, hidden: !message });
}

function open(chosen) {
  conversation = chosen;
  history.replaceState(null, "", `#${chosen.id}`);
  page.system.value = chosen.system;
  page.menu.ariaExpanded = false;
  notify("");
  draw();
  page.scroller.scrollTop = page.scroller.scrollHeight;
}

function keep() {
  try {
    if (conversation.messages.length > 0) save(conversation);
  } catch {
    notify("This conversation is not saved: the browser's storage is full. Delete another to make room.");
  }
}

function draw() {
  const { messages } = conversation;
  page.turns.replaceChildren(
    ...messages.map((message, index) =>
      message.role === "user"
        ? userTurn(message, (content) => reply([...messages.slice(0, index), { role: "user", content }]))
        : assistantTurn(message, () => reply(messages.slice(0, index))),
    ),
  );
  drawControls();
}

function drawControls() {
  page.saved.replaceChildren(...savedConversations().map(savedEntry));
  page.send.hidden = Boolean(running);
  page.stop.hidden = !running;
  for (const button of document.querySelectorAll(".asks, aside button")) button.disabled = Boolean(running);
}

function savedEntry(saved) {
  const title = saved.messages[0].content.slice(0, 80);
  const choose = Object.assign(quietButton(title, () => open(saved), "title"), { ariaCurrent: saved.id === conversation.id });
  const discard = quietButton("×", () => {
    if (!confirm(`Delete "${title}"?`)) return;
    remove(saved);
    open(saved.id === conversation.id ? newConversation() : conversation);
  });
  return element("div", {}, choose, Object.assign(discard, { ariaLabel: `Delete ${title}` }));
}

function chatRequest(messages) {
  const sent = messages.map(({ role, content, reasoning_content }) => ({ role, content, reasoning_content }));
  if (conversation.system) sent.unshift({ role: "system", content: conversation.system });
  return { messages: sent, enable_thinking: page.think.checked };
}

function addChunk(answer, { choices: [choice], timings }) {
  answer.content += choice?.delta.content ?? "";
  answer.reasoning_content += choice?.delta.reasoning_content ?? "";
  answer.timings = timings ?? answer.timings;
  if (choice?.finish_reason === "length") answer.ending = "Cut short by the limit of tokens";
}

// Answers the last of these messages, which replace the conversation's. If nothing comes, it stays as it was.
async function reply(messages) {
  const before = conversation.messages;
  const answer = { role: "assistant", content: "", reasoning_content: "" };
  conversation.messages = [...messages, answer];
  running = new AbortController();
  notify("");
  draw();
  const { scroller, turns } = page;
  const update = () => {
    const follows = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
    turns.lastChild.update(Boolean(running));
    if (follows) scroller.scrollTop = scroller.scrollHeight;
  };
  scroller.scrollTop = scroller.scrollHeight;
  const redrawing = setInterval(update, REDRAW_MILLISECONDS);
  try {
    for await (const chunk of streamChat(chatRequest(messages), running.signal)) addChunk(answer, chunk);
  } catch (error) {
    answer.ending = running.signal.aborted ? "Stopped" : "Failed";
    if (!running.signal.aborted) notify(error.message);
  }
  clearInterval(redrawing);
  running = null;
  if (answer.content || answer.reasoning_content || answer.timings) {
    update();
    keep();
    drawControls();
  } else {
    conversation.messages = before;
    draw();
    // The user's words are never lost.
    const question = messages.at(-1);
    if (!before.includes(question)) page.message.value = `${question.content}\n${page.message.value}`.trimEnd();
  }
  showServer();
}

async function showServer() {
  if (document.hidden) return;
  try {
    page.model.textContent = (await (await request("v1/models")).json()).data[0].id;
    page["key-form"].hidden = true;
    await showMemory(page["memory-cells"], page["memory-caption"]);
  } catch (error) {
    page.model.textContent = error.status === 401 ? "needs an API key" : error.status ? error.message : "offline";
    page["key-form"].hidden = error.status !== 401;
  }
}

function applyTheme() {
  document.documentElement.style.colorScheme = page.theme.value;
}

page.composer.onsubmit = (event) => {
  event.preventDefault();
  const content = page.message.value;
  if (running || !content.trim()) return;
  page.message.value = "";
  reply([...conversation.messages, { role: "user", content }]);
};
page.message.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  page.composer.requestSubmit();
};
page["key-form"].onsubmit = (event) => {
  event.preventDefault();
  setKey(page.key.value);
  showServer();
};
page.system.onchange = () => {
  conversation.system = page.system.value;
  keep();
};
page.theme.onchange = () => {
  applyTheme();
  localStorage.setItem("weir.theme", page.theme.value);
};
page.think.onchange = () => localStorage.setItem("weir.think", page.think.checked);
page.stop.onclick = () => running.abort();
page.new.onclick = () => open(newConversation());
page.menu.onclick = () => (page.menu.ariaExpanded = page.menu.ariaExpanded !== "true");
addEventListener("storage", drawControls);
addEventListener("pagehide", () => running && keep());

page.think.checked = localStorage.getItem("weir.think") === "true";
page.theme.value = localStorage.getItem("weir.theme") ?? page.theme.value;
applyTheme();
open(savedConversations().find(({ id }) => `#${id}` === location.hash) ?? newConversation());
showServer();
setInterval(() => page["key-form"].hidden && showServer(), POLL_MILLISECONDS);
