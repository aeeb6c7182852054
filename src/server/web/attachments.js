// Files. A message keeps a picture or a sound as {name, kind, url}, where the URL holds the data, and a document as
// {name, kind: "text", text, note}.
import { readPdf, readText } from "./documents.js";
import { element, formatBytes, quietButton } from "./elements.js";
import { isLoaded } from "./models.js";

const LARGEST_BYTES = 128 * 2 ** 20; // the server's limit
const [tray, picker, button] = ["attachments", "picker", "attach"].map((id) => document.getElementById(id));
let waiting = []; // for the next message
let reading = Promise.resolve(); // of the files that were chosen, in their order
let kinds = null; // that the model takes, if that is known

export function showAttachment({ name, kind, url, text, note = "" }) {
  if (kind === "text") {
    const summary = element("summary", {}, element("span", { className: "name" }, name), " ", note);
    const ontoggle = ({ target }) => (target.lastChild.textContent = target.open ? text : "");
    return element("details", { className: "document", ontoggle }, summary, element("pre", { dir: "auto" }));
  }
  return kind === "image"
    ? element("img", { src: url, alt: name, title: name })
    : element("audio", { src: url, controls: true, preload: "metadata", title: name });
}

// As Chat Completions takes it.
export function contentOf({ content, attachments = [] }) {
  if (attachments.length === 0) return content;
  const parts = attachments.map(({ name, kind, url, text }) =>
    kind === "text"
      ? { type: "text", text: `<file name=${JSON.stringify(name)}>\n${text}\n</file>\n` }
      : { type: `${kind}_url`, [`${kind}_url`]: { url } },
  );
  return content ? [...parts, { type: "text", text: content }] : parts;
}

function setWaiting(attachments) {
  waiting = attachments;
  tray.hidden = waiting.length === 0;
  tray.replaceChildren(
    ...waiting.map((attachment) => {
      const cross = quietButton("×", () => setWaiting(waiting.filter((other) => other !== attachment)));
      return element("div", {}, showAttachment(attachment), Object.assign(cross, { ariaLabel: `Remove ${attachment.name}` }));
    }),
  );
}

export async function takeAttachments() {
  await reading;
  const taken = waiting;
  setWaiting([]);
  return taken;
}

export function restoreAttachments(attachments = []) {
  setWaiting([...attachments, ...waiting]);
}

export function allowAttachments(model) {
  kinds = isLoaded(model) ? model.architecture.input_modalities : null;
}

async function read(file) {
  if (file.size > LARGEST_BYTES) throw new Error(`it is over the limit of ${LARGEST_BYTES / 2 ** 20} MiB`);
  if (file.type === "application/pdf") return { kind: "text", ...(await readPdf(file)) };
  const [kind] = file.type.split("/");
  if ((kind !== "image" && kind !== "audio") || file.type === "image/svg+xml") {
    // Browsers take TypeScript for video, so the contents decide.
    const text = await readText(file);
    if (text !== null) return { kind: "text", text, note: formatBytes(file.size) };
    throw new Error(kind === "video" ? "video is not supported" : "it is neither UTF-8 text, a PDF, a picture nor a sound");
  }
  if (kinds && !kinds.includes(kind)) throw new Error(`this model takes no ${kind === "image" ? "images" : "audio"}`);
  const url = await new Promise((resolve, reject) => {
    const reader = new FileReader();
    Object.assign(reader, { onload: () => resolve(reader.result), onerror: () => reject(reader.error) }).readAsDataURL(file);
  });
  return { kind, url };
}

async function attach(file) {
  const attachment = { name: file.name, ...(await read(file)) };
  setWaiting([...waiting, attachment]);
}

// By the picker, by pasting and by dropping.
export function listenForFiles(notify) {
  const add = (files) => {
    notify("");
    for (const file of files)
      reading = reading.then(() => attach(file)).catch((error) => notify(`${file.name} cannot be attached: ${error.message}.`));
  };
  const receive = (event, { files }) => {
    if (files.length === 0) return;
    event.preventDefault();
    add(files);
  };
  button.onclick = () => picker.click();
  picker.onchange = () => {
    add(picker.files);
    picker.value = "";
  };
  // Office programs put a picture of the copied text beside the text, and the text is what is meant.
  addEventListener("paste", (event) => {
    const { types } = event.clipboardData;
    if (!types.includes("text/plain") || !types.includes("text/html")) receive(event, event.clipboardData);
  });
  addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => receive(event, event.dataTransfer));
}
