// Finds conversations by their words.
import { load } from "./storage.js";

// Neither case nor accents count.
function folded(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}

function textsOf({ content, attachments = [] }) {
  return [content, ...attachments.flatMap(({ name, text = "" }) => [name, text])];
}

// Those of the summaries that have every word, in any version of any message. One is in memory at a time.
export async function search(summaries, query, signal) {
  const words = folded(query).split(/\s+/).filter(Boolean);
  if (words.length === 0) return summaries;
  const found = [];
  for (const summary of summaries) {
    if (signal.aborted) break;
    const texts = (await load(summary.id))?.messages.flatMap(textsOf).map(folded) ?? [];
    if (words.every((word) => texts.some((text) => text.includes(word)))) found.push(summary);
  }
  return found;
}
