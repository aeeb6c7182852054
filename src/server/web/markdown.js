// A model's Markdown as elements. Its HTML stays text, and its images become links, so nothing is fetched.

const TAGS = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre span strong table tbody td th thead tr ul";

function escapeHtml(text) {
  return Object.assign(document.createElement("p"), { textContent: text }).innerHTML;
}

marked.use({
  breaks: true,
  headerIds: false,
  mangle: false,
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image(address, title, text) {
      return this.link(address, title, text || escapeHtml(address));
    },
    checkbox: (checked) => (checked ? "☑ " : "☐ "),
  },
  highlight: (code, language) => (hljs.getLanguage(language) ? hljs.highlight(language, code, true).value : null),
});

export function renderMarkdown(text) {
  const fragment = DOMPurify.sanitize(marked.parse(text), {
    ALLOWED_TAGS: TAGS.split(" "),
    ALLOWED_ATTR: ["align", "class", "href", "start", "title"],
    RETURN_DOM_FRAGMENT: true,
  });
  for (const link of fragment.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  return fragment;
}
