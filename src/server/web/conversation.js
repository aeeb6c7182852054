// A conversation is a tree of messages that only grows: an edit or a new reply is added beside the old one. A message
// is changed only by the tab that made it, so the trees of two tabs merge without a conflict. The versions of the
// system prompt are messages too, with no parent and no children.

export const VERSION = 2;

function newId() {
  return crypto.getRandomValues(new Uint32Array(2)).join("-");
}

export class Conversation {
  #messages = new Map(); // by id, the oldest first
  #own = new Set(); // the ids of those that this tab made
  #clock = 0;

  changed = new Set(); // the messages that are yet to be stored
  isStored = false;

  // `leaf` and `system` are the ids of what this tab shows.
  constructor({ id = newId(), leaf = null, system = null } = {}) {
    Object.assign(this, { id, leaf, system });
  }

  // A message that is not part of the tree yet. It is later than its parent, whatever the clock says.
  draft(role, parent, fields, time = Date.now()) {
    this.#clock = Math.max(time, this.#clock + 1);
    return { conversation: this.id, id: newId(), parent: parent?.id ?? null, created: this.#clock, role, ...fields };
  }

  // Adds a message of this tab, or notes that it has grown.
  put(message) {
    this.#messages.set(message.id, message);
    this.#own.add(message.id);
    this.changed.add(message);
  }

  // Takes in what the storage holds. What the storage lacks, as after a deletion, is to be stored again.
  merge(stored) {
    const storedIds = new Set(stored.map(({ id }) => id));
    for (const message of this.messages) if (!storedIds.has(message.id)) this.changed.add(message);
    for (const message of stored) if (!this.#own.has(message.id)) this.#messages.set(message.id, message);
    const sorted = this.messages.sort((one, other) => one.created - other.created || one.id.localeCompare(other.id));
    this.#messages = new Map(sorted.map((message) => [message.id, message]));
    this.#clock = Math.max(this.#clock, sorted.at(-1)?.created ?? 0);
    this.leaf = this.branch().at(-1)?.id ?? null;
  }

  get messages() {
    return [...this.#messages.values()];
  }

  versions({ role, parent }) {
    return this.messages.filter((other) => other.parent === parent && other.role === role);
  }

  // From the first message down to this one.
  pathTo(id) {
    const path = [];
    for (let message = this.#messages.get(id); message; message = this.#messages.get(message.parent)) path.push(message);
    return path.reverse();
  }

  // The path through `leaf` to the newest message below it.
  branch() {
    let last = this.#messages.has(this.leaf) ? this.leaf : null;
    const below = new Set([last]);
    for (const { id, parent, role } of this.#messages.values())
      if (role !== "system" && below.has(parent)) below.add((last = id));
    return this.pathTo(last);
  }

  systemPrompts() {
    return this.versions({ role: "system", parent: null });
  }

  systemPrompt() {
    return this.#messages.get(this.system) ?? this.systemPrompts().at(-1);
  }

  setSystemPrompt(content, fields = {}, time = undefined) {
    if (content === (this.systemPrompt()?.content ?? "")) return;
    const known = this.systemPrompts().find((prompt) => prompt.content === content);
    const prompt = known ?? this.draft("system", null, { content, ...fields }, time);
    if (!known) this.put(prompt);
    this.system = prompt.id;
  }

  // What the list of conversations needs. Null until something has been asked.
  summary() {
    const [first] = this.branch();
    if (!first) return null;
    const { id, leaf, system } = this;
    const title = (first.content.trim() ? first.content : (first.attachments?.[0].name ?? "")).slice(0, 80);
    return { version: VERSION, id, title, updated: this.#clock, leaf, system };
  }
}
