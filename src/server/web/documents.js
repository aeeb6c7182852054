// The text of a file that is neither a picture nor a sound.
import { element } from "./elements.js";

let loading = null; // of PDF.js, which is large and seldom needed

function loadPdfReader() {
  return (loading ??= new Promise((resolve, reject) => {
    const onload = () => resolve(globalThis.pdfjsLib);
    const onerror = () => {
      loading = null;
      reject(new Error("the server did not send the reader for PDFs"));
    };
    document.head.append(element("script", { src: "page/pdf.js", onload, onerror }));
  }));
}

// Gives {text, note}. The note says how much of it could be read.
export async function readPdf(file) {
  const reader = await loadPdfReader();
  reader.GlobalWorkerOptions.workerSrc = "page/pdf.worker.js";
  // Without a character map that a font names, PDF.js would leave that font's text out in silence.
  let missingMap = null;
  class CMapReaderFactory {
    async fetch({ name }) {
      throw new Error((missingMap = name));
    }
  }
  const data = await file.arrayBuffer();
  const task = reader.getDocument({ data, CMapReaderFactory, isEvalSupported: false, disableFontFace: true, stopAtErrors: true });
  const pages = [];
  try {
    const pdf = await task.promise;
    for (let number = 1; number <= pdf.numPages; ++number) {
      const { items } = await (await pdf.getPage(number)).getTextContent();
      pages.push(items.map(({ str, hasEOL }) => (hasEOL ? `${str}\n` : str)).join("").trim());
    }
  } catch (error) {
    throw new Error(error.name === "PasswordException" ? "it needs a password" : `it is a damaged PDF (${error.message})`);
  } finally {
    await task.destroy();
  }
  if (missingMap) throw new Error(`its text needs the character map ${missingMap}; print it to a new PDF first`);
  const blank = pages.filter((text) => !text).length;
  if (blank === pages.length) throw new Error("it holds no text, and may be a scan");
  const count = pages.length === 1 ? "1 page" : `${pages.length} pages`;
  return { text: pages.join("\n\n"), note: blank > 0 ? `${count}, ${blank} without text` : count };
}

// Null if it is not UTF-8 text.
export async function readText(file) {
  const bytes = await file.arrayBuffer();
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return text.includes("\0") ? null : text;
  } catch {
    return null;
  }
}
