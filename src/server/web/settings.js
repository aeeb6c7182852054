// Sampling and effort. A request names only what the user set, so that the rest follows the model.
const KEY = "weir.settings";
const VERSION = 1;
const [dialog, form, opener] = ["settings", "settings-form", "open-settings"].map((id) => document.getElementById(id));
const fields = [...form.elements].filter(({ name }) => name);

// As Chat Completions takes them.
export function chosenSettings() {
  const set = fields.filter(({ value, validity }) => value !== "" && validity.valid);
  return Object.fromEntries(set.map(({ name, type, value }) => [name, type === "number" ? Number(value) : value]));
}

function show(values) {
  for (const field of fields) field.value = values[field.name] ?? "";
  opener.classList.toggle("changed", Object.keys(values).length > 0);
}

function keep(values) {
  show(values);
  localStorage.setItem(KEY, JSON.stringify({ version: VERSION, values }));
}

opener.onclick = () => dialog.showModal();
form.onreset = () => keep({});
dialog.oncancel = (event) => form.reportValidity() || event.preventDefault();
dialog.onclose = () => keep(chosenSettings());
show(JSON.parse(localStorage.getItem(KEY))?.values ?? {});
