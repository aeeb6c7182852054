// The switch for thinking. It shows the server's default, and a request names a choice only if the user made one.
import { request } from "./client.js";
import { isLoaded } from "./models.js";

const CHOICE = "weir.think";
const toggle = document.getElementById("think");
let choice = { true: true, false: false }[localStorage.getItem(CHOICE)];
let serverDefault; // undefined if the server would not say
let askedOf; // the description of the model that said so

export function thinkingChoice() {
  return choice;
}

async function promptFor(model, enable_thinking) {
  const body = JSON.stringify({ model: model.id, messages: [{ role: "user", content: "Hi" }], enable_thinking });
  return String((await (await request("tokenize", { method: "POST", body })).json()).tokens);
}

// The default may come from a flag or from the template, so the prompts that the server makes are compared.
export async function showThinking(model) {
  if (askedOf === JSON.stringify(model)) return;
  askedOf = JSON.stringify(model);
  // Asking would load the model.
  const choices = [undefined, true, false];
  const prompts = isLoaded(model) ? await Promise.all(choices.map((one) => promptFor(model, one))).catch(() => null) : null;
  const [plain, on, off] = prompts ?? [];
  serverDefault = prompts ? plain !== off : undefined;
  toggle.checked = choice ?? serverDefault ?? false;
  toggle.indeterminate = (choice ?? serverDefault) === undefined;
  toggle.parentElement.hidden = Boolean(prompts) && on === off;
}

toggle.onchange = () => {
  choice = toggle.checked === serverDefault ? undefined : toggle.checked;
  if (choice === undefined) localStorage.removeItem(CHOICE);
  else localStorage.setItem(CHOICE, choice);
};
