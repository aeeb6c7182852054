// Conversations as a file.
import { Conversation, VERSION } from "./conversation.js";
import { readText } from "./documents.js";
import { element } from "./elements.js";
import { load, save, summaries } from "./storage.js";

export function downloadConversations(chosen) {
  const conversations = chosen.map((conversation) => ({ ...conversation.summary(), messages: conversation.messages }));
  const file = new Blob([JSON.stringify({ version: VERSION, conversations }, null, 2)], { type: "application/json" });
  element("a", { href: URL.createObjectURL(file), download: "weir-conversations.json" }).click();
}

export async function exportAll() {
  const loaded = await Promise.all((await summaries()).map(({ id }) => load(id)));
  downloadConversations(loaded.filter(Boolean));
}

const isText = (value) => typeof value === "string";
const isTextOrAbsent = (value) => isText(value ?? "");

function isAttachment(one) {
  if (!isText(one?.name) || !isTextOrAbsent(one.note)) return false;
  return one.kind === "text" ? isText(one.text) : ["image", "audio"].includes(one.kind) && isText(one.url) && one.url.startsWith("data:");
}

function isMessage(one) {
  const figures = ["cache_n", "prompt_n", "prompt_ms", "predicted_n", "predicted_per_second"];
  return (
    [one?.id, one?.content].every(isText) &&
    [one.reasoning_content, one.ending, one.model].every(isTextOrAbsent) &&
    ["system", "user", "assistant"].includes(one.role) &&
    Number.isFinite(one.created) &&
    (!one.timings || figures.every((name) => Number.isFinite(one.timings[name]))) &&
    (one.attachments === undefined || (Array.isArray(one.attachments) && one.attachments.length > 0 && one.attachments.every(isAttachment)))
  );
}

// Each message is later than its parent, so that there is no circle.
function isTree(messages) {
  const byId = new Map(messages.map((message) => [message.id, message]));
  return byId.size === messages.length && messages.every(({ parent, created }) => parent === null || byId.get(parent)?.created < created);
}

async function readArchive(file) {
  const archive = await readText(file).then(JSON.parse).catch(() => null);
  if (archive?.version > VERSION) throw new Error("it comes from a later version of weir");
  if (archive?.version !== VERSION || !Array.isArray(archive.conversations)) throw new Error("it is not an export of this page");
  const isWhole = (one) => isText(one?.id) && Array.isArray(one.messages) && one.messages.every(isMessage) && isTree(one.messages);
  const damaged = archive.conversations.findIndex((one) => !isWhole(one));
  if (damaged >= 0) throw new Error(`its conversation ${damaged + 1} is damaged`);
  return archive.conversations;
}

// Adds the messages that are new, and changes none.
export async function importFile(file) {
  for (const { id, leaf, system, messages } of await readArchive(file)) {
    const conversation = (await load(id)) ?? new Conversation({ id, leaf, system });
    const known = new Set(conversation.messages.map((message) => message.id));
    for (const message of messages) if (!known.has(message.id)) conversation.put({ ...message, conversation: id });
    conversation.merge(conversation.messages);
    await save(conversation);
  }
}
