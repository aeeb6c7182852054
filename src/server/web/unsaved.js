// The warning that conversations could not be stored, and the ways to keep them.
import { downloadConversations } from "./archive.js";
import { refusals, saveRefused, storageEvents } from "./storage.js";

const RETRY_MILLISECONDS = 5000;
const [banner, reason, download] = ["unsaved", "unsaved-reason", "download"].map((id) => document.getElementById(id));

function showRefusals() {
  const refused = refusals();
  banner.hidden = refused.length === 0;
  if (banner.hidden) return;
  const [{ error }] = refused;
  const count = refused.length === 1 ? "One conversation is" : `${refused.length} conversations are`;
  const cause =
    error.name === "QuotaExceededError"
      ? "storage is full. Delete another to make room"
      : `storage failed (${error.message}). Download a copy`;
  const text = `${count} not saved: the browser's ${cause}, and keep this tab open until then.`;
  if (reason.textContent !== text) reason.textContent = text;
}

download.onclick = () => downloadConversations(refusals().map(({ conversation }) => conversation));
storageEvents.addEventListener("changed", showRefusals);
addEventListener("beforeunload", (event) => refusals().length > 0 && event.preventDefault());
setInterval(saveRefused, RETRY_MILLISECONDS);
