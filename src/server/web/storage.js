// Each conversation has a key of its own in the browser's storage, so that tabs do not overwrite each other's.

const PREFIX = "weir.conversation.";
const VERSION = 1;

export function newConversation() {
  return { version: VERSION, id: crypto.getRandomValues(new Uint32Array(2)).join("-"), system: "", messages: [] };
}

// Throws if the storage is full.
export function save(conversation) {
  localStorage.setItem(PREFIX + conversation.id, JSON.stringify({ ...conversation, saved: Date.now() }));
}

export function remove(conversation) {
  localStorage.removeItem(PREFIX + conversation.id);
}

// The newest first. Those of a later version are left alone.
export function savedConversations() {
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => JSON.parse(localStorage.getItem(key)))
    .filter((conversation) => conversation.version === VERSION)
    .sort((first, second) => second.saved - first.saved);
}
