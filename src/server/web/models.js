// The choice of a model, and downloads.
import { linesOf, Refusal, request } from "./client.js";
import { element, formatBytes, setChildren } from "./elements.js";

const CHOICE = "weir.model";
const page = new Proxy({}, { get: (_, id) => document.getElementById(id) });
let models = []; // those that chat, as /v1/models describes them
let wanted = localStorage.getItem(CHOICE);
let buttons = new Map(); // by the models' ids
let loading = null; // the id of the model that was just chosen
let download = null; // the controller of the one in progress
let onChange;

export function isLoaded(model) {
  return model.status.value === "loaded";
}

// Undefined if the server has none.
export function chosenModel() {
  return models.find(({ id }) => id === wanted) ?? models[0];
}

function post(path, body, signal) {
  return request(path, { method: "POST", body: JSON.stringify(body), signal });
}

function draw() {
  const makeButton = (id) => element("button", { type: "button", onclick: () => choose(id) }, element("span", { className: "name" }, id), element("small", {}));
  buttons = new Map(models.map(({ id }) => [id, buttons.get(id) ?? makeButton(id)]));
  for (const model of models) {
    const button = buttons.get(model.id);
    button.ariaCurrent = model === chosenModel();
    button.lastChild.textContent = isLoaded(model) ? "loaded" : "";
  }
  setChildren(page["model-list"], [...buttons.values()]);
  const name = chosenModel()?.id ?? "Download a model";
  page.model.textContent = name === loading ? `Loading ${name}…` : name;
}

export async function updateModels() {
  const { data } = await (await request("v1/models")).json();
  models = data.filter(({ architecture }) => architecture.output_modalities.includes("text"));
  // The order of the list changes with downloads, which must not change who answers.
  wanted ??= (models.find(isLoaded) ?? models[0])?.id;
  draw();
}

// It loads while the user types.
async function choose(id) {
  localStorage.setItem(CHOICE, (wanted = loading = id));
  page.models.close();
  draw();
  const failure = await post("api/generate", { model: id }).then(() => "", ({ message }) => message);
  if (loading === id) loading = null;
  onChange(failure);
}

async function pull(name, signal) {
  for await (const line of linesOf(await post("api/pull", { model: name }, signal))) {
    const { error, status, completed, total } = JSON.parse(line);
    if (error) throw new Refusal(error);
    if (status === "success") return;
    if (!total) continue;
    page["pull-progress"].value = completed / total;
    page["pull-status"].textContent = `${status.replace("pulling ", "")}: ${formatBytes(completed)} of ${formatBytes(total)}`;
  }
  throw new Refusal("The connection ended before the download did.");
}

function showDownload(controller, status) {
  download = controller;
  page["pull-progress"].removeAttribute("value");
  page["pull-progress"].hidden = page["pull-cancel"].hidden = !controller;
  page["pull-start"].hidden = page["pull-name"].readOnly = Boolean(controller);
  page["pull-status"].textContent = status;
}

export function listenForModels(changed) {
  onChange = changed;
  page.model.onclick = () => page.models.showModal();
  page["pull-cancel"].onclick = () => download.abort();
  page.pull.onsubmit = async (event) => {
    event.preventDefault();
    if (download) return;
    const name = page["pull-name"].value.trim();
    showDownload(new AbortController(), `Looking for ${name}…`);
    const { signal } = download;
    const failed = ({ message }) => (signal.aborted ? "Cancelled. Another download goes on from here." : message);
    showDownload(null, await pull(name, signal).then(() => `${name} is ready.`, failed));
    onChange("");
  };
}
