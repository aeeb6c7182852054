// The list of conversations, with its search, export and import.
import { exportAll, importFile } from "./archive.js";
import { element, quietButton, setChildren } from "./elements.js";
import { search } from "./search.js";
import { storageEvents, summaries } from "./storage.js";

const page = new Proxy({}, { get: (_, id) => document.getElementById(id) });
let listed = []; // the summaries of the conversations that the search finds
let entries = new Map(); // their elements, by what they show
let searching = new AbortController();
let shownId = null;
let isBusy = false;
let actions; // {open, discard, imported, notify}

function makeEntry(summary) {
  const title = quietButton(summary.title, () => actions.open(summary.id), "title");
  const cross = Object.assign(quietButton("×", () => actions.discard(summary)), { ariaLabel: `Delete ${summary.title}` });
  return element("div", {}, title, summary.isRefused ? element("small", {}, "not saved") : "", cross);
}

function draw() {
  const keyed = listed.map((summary) => [JSON.stringify([summary.id, summary.title, summary.isRefused]), summary]);
  entries = new Map(keyed.map(([key, summary]) => [key, entries.get(key) ?? makeEntry(summary)]));
  for (const [key, { id }] of keyed) entries.get(key).firstChild.ariaCurrent = id === shownId;
  setChildren(page.saved, [...entries.values()]);
  page["no-match"].hidden = listed.length > 0 || !page.search.value.trim();
  for (const button of page.sidebar.querySelectorAll("button")) button.disabled = isBusy;
}

export function showInList(id, isReplying) {
  [shownId, isBusy] = [id, isReplying];
  draw();
}

export async function updateList() {
  searching.abort();
  const { signal } = (searching = new AbortController());
  try {
    const found = await search(await summaries(), page.search.value, signal);
    if (!signal.aborted) listed = found;
  } catch (error) {
    actions.notify(`The conversations cannot be searched: ${error.message}`);
  }
  draw();
}

export function listenToList(handlers) {
  actions = handlers;
  storageEvents.addEventListener("changed", updateList);
  page.search.oninput = updateList;
  page.export.onclick = () => exportAll().catch((error) => actions.notify(`Nothing was exported: ${error.message}`));
  page.import.onclick = () => page.archive.click();
  page.archive.onchange = () => {
    const [file] = page.archive.files;
    page.archive.value = "";
    actions.notify("");
    importFile(file).then(actions.imported, (error) => actions.notify(`${file.name} cannot be imported: ${error.message}.`));
  };
}
