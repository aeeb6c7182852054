import { allowAttachments, contentOf, listenForFiles, restoreAttachments, takeAttachments } from "./attachments.js";
import { setKey, streamChat } from "./client.js";
import { Conversation } from "./conversation.js";
import { element, setChildren, versionSwitch } from "./elements.js";
import { showMemory } from "./memory.js";
import { migrate, removeOldRecord } from "./migration.js";
import { chosenModel, listenForModels, updateModels } from "./models.js";
import { chosenSettings } from "./settings.js";
import { listenToList, showInList, updateList } from "./sidebar.js";
import { isUnsaved, load, refresh, remove, save, storageEvents } from "./storage.js";
import { showThinking, thinkingChoice } from "./thinking.js";
import { assistantTurn, userTurn } from "./turns.js";
import "./unsaved.js";

const REDRAW_MILLISECONDS = 60;
const SAVE_MILLISECONDS = 1000;
const POLL_MILLISECONDS = 2000;

const page = new Proxy({}, { get: (_, id) => document.getElementById(id) });
let conversation = new Conversation();
let running = null; // of the reply in progress: {messages, controller, keep, progress}
let turns = new Map(); // the elements that are shown, by their messages' ids
let shownSystem = ""; // the system prompt, before whatever the user is typing

const systemSwitch = versionSwitch(({ id }) => choose({ system: id }));

function notify(message) {
  Object.assign(page.notice, { textContent: message, hidden: !message });
}

function open(chosen) {
  conversation = chosen;
  page.system.value = shownSystem;
  page.menu.ariaExpanded = false;
  notify("");
  draw();
  page.scroller.scrollTop = page.scroller.scrollHeight;
}

async function openSaved(id, view) {
  try {
    const chosen = await load(id, view);
    if (!running) open(chosen ?? new Conversation());
    catchUp();
  } catch (error) {
    notify(`The conversation cannot be read: ${error.message}`);
  }
}

async function discard({ id, title }) {
  if (!confirm(`Delete "${title}"?`)) return;
  if (id === conversation.id) open(new Conversation());
  removeOldRecord(id);
  await remove(id).catch((error) => notify(`The conversation cannot be deleted: ${error.message}`));
}

function choose(view) {
  save(Object.assign(conversation, view));
  draw();
}

// One that another tab deleted is closed, unless this tab has work in it. Then it is stored again, whole.
async function catchUp() {
  const current = conversation;
  const exists = await refresh(current).catch(() => true);
  if (current !== conversation) return;
  if (exists || running || isUnsaved(current.id) || page.turns.querySelector("textarea")) keepingTheEndInView(draw);
  else open(new Conversation());
}

function keepingTheEndInView(change) {
  const { scroller } = page;
  const follows = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
  change();
  if (follows) scroller.scrollTop = scroller.scrollHeight;
}

function makeTurn(message) {
  const above = () => conversation.pathTo(message.parent);
  const chooseLeaf = ({ id }) => choose({ leaf: id });
  if (message.role === "user") return userTurn(message, (content) => ask(above(), content, message.attachments), chooseLeaf);
  return assistantTurn(() => reply(above()), chooseLeaf);
}

function drawTurn(message) {
  const streaming = message === running?.messages.at(-1) ? running : null;
  turns.get(message.id).update(message, conversation.versions(message), Boolean(running), streaming);
}

function draw() {
  const messages = running?.messages ?? conversation.branch();
  turns = new Map(messages.map((message) => [message.id, turns.get(message.id) ?? makeTurn(message)]));
  messages.forEach(drawTurn);
  setChildren(page.turns, [...turns.values()]);

  const prompt = conversation.systemPrompt();
  if (page.system.value === shownSystem) page.system.value = prompt?.content ?? "";
  shownSystem = prompt?.content ?? "";
  systemSwitch.show(conversation.systemPrompts(), prompt, Boolean(running));

  // After a reload, each tab shows the branch that it showed.
  const view = { leaf: conversation.leaf, system: conversation.system };
  if (location.hash !== `#${conversation.id}` || JSON.stringify(view) !== JSON.stringify(history.state))
    history.replaceState(view, "", `#${conversation.id}`);
  page.send.hidden = Boolean(running);
  page.stop.hidden = !running;
  showInList(conversation.id, Boolean(running));
}

function chatRequest(messages, model) {
  const sent = [conversation.systemPrompt(), ...messages]
    .filter((message) => message?.content || message?.reasoning_content || message?.attachments)
    .map((message) => ({ role: message.role, content: contentOf(message), reasoning_content: message.reasoning_content }));
  return { model, messages: sent, ...chosenSettings(), enable_thinking: thinkingChoice() };
}

function addChunk(answer, { choices: [choice], timings, prompt_progress }) {
  running.progress = prompt_progress ?? running.progress;
  answer.content += choice?.delta.content ?? "";
  answer.reasoning_content += choice?.delta.reasoning_content ?? "";
  answer.timings = timings ?? answer.timings;
  if (choice?.finish_reason) answer.ending = choice.finish_reason === "length" ? "Cut short by the limit of tokens" : "";
}

function ask(above, content, attachments = []) {
  const question = conversation.draft("user", above.at(-1), attachments.length > 0 ? { content, attachments } : { content });
  reply([...above, question], question);
}

// Answers the last of these messages. The answer, and a new question, join the conversation once the server has
// accepted them. If it does not, the conversation stays as it was.
async function reply(messages, question = null) {
  const model = chosenModel()?.id;
  const answer = conversation.draft("assistant", messages.at(-1), { model, content: "", reasoning_content: "", ending: "Unfinished" });
  const controller = new AbortController();
  const keep = () => {
    if (question) conversation.put(question);
    conversation.put(answer);
    conversation.leaf = answer.id;
    save(conversation);
  };
  running = { messages: [...messages, answer], controller, keep };
  notify("");
  draw();
  page.scroller.scrollTop = page.scroller.scrollHeight;
  const timers = [setInterval(() => keepingTheEndInView(() => drawTurn(answer)), REDRAW_MILLISECONDS)];
  try {
    const chunks = await streamChat(chatRequest(messages, model), controller.signal);
    keep();
    draw();
    timers.push(setInterval(keep, SAVE_MILLISECONDS));
    for await (const chunk of chunks) addChunk(answer, chunk);
  } catch (error) {
    answer.ending = controller.signal.aborted ? "Stopped" : "Failed";
    if (!controller.signal.aborted) notify(error.message);
  }
  timers.forEach(clearInterval);
  running = null;
  if (conversation.messages.includes(answer)) {
    keep();
  } else if (question) {
    // The user's words and files are never lost.
    page.message.value = `${question.content}\n${page.message.value}`.trimEnd();
    restoreAttachments(question.attachments);
  }
  keepingTheEndInView(draw);
  showServer();
}

async function showServer() {
  if (document.hidden) return;
  try {
    await updateModels();
    const model = chosenModel();
    page["key-form"].hidden = true;
    if (model) allowAttachments(model);
    if (model) await showThinking(model);
    await showMemory(model, page["memory-cells"], page["memory-caption"]);
  } catch (error) {
    page.model.textContent = error.status === 401 ? "needs an API key" : error.status ? error.message : "offline";
    page["key-form"].hidden = error.status !== 401;
  }
}

function applyTheme() {
  document.documentElement.style.colorScheme = page.theme.value;
}

function keepSystemPrompt() {
  if (page.system.value === shownSystem) return;
  conversation.setSystemPrompt((shownSystem = page.system.value));
  save(conversation);
  draw();
}

page.composer.onsubmit = async (event) => {
  event.preventDefault();
  const attachments = await takeAttachments();
  const content = page.message.value;
  if (running || (!content.trim() && attachments.length === 0)) return restoreAttachments(attachments);
  page.message.value = "";
  navigator.storage?.persist(); // or the browser may drop the conversations when its disk fills
  ask(conversation.branch(), content, attachments);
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
page.system.onchange = keepSystemPrompt;
page.theme.onchange = () => {
  applyTheme();
  localStorage.setItem("weir.theme", page.theme.value);
};
page.stop.onclick = () => running.controller.abort();
page.scroller.addEventListener("click", () => (page.menu.ariaExpanded = false));
page.new.onclick = () => open(new Conversation());
page.menu.onclick = () => (page.menu.ariaExpanded = page.menu.ariaExpanded !== "true");
storageEvents.addEventListener("changedElsewhere", ({ detail: id }) => id === conversation.id && catchUp());
addEventListener("pagehide", () => {
  keepSystemPrompt();
  running?.keep();
});

page["system-box"].append(element("footer", {}, systemSwitch));
page.theme.value = localStorage.getItem("weir.theme") ?? page.theme.value;
applyTheme();
listenForFiles(notify);
listenToList({ open: openSaved, discard, imported: catchUp, notify });
listenForModels((failure) => {
  notify(failure);
  showServer();
});
showServer();
setInterval(() => page["key-form"].hidden && showServer(), POLL_MILLISECONDS);
await migrate();
await (location.hash ? openSaved(location.hash.slice(1), history.state) : open(conversation));
await updateList();
page.message.disabled = false;
page.message.focus();
