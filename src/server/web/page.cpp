#include "server/web/page.h"

// The assembler copies the file in, and a zero after it.
#define EMBED(name, path)                                                             \
  asm(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char name[]  // NOLINT(bugprone-macro-parentheses)

EMBED(page_index, PAGE_FOLDER "/index.html");
EMBED(page_style, PAGE_FOLDER "/style.css");
EMBED(page_icon, PAGE_FOLDER "/icon.svg");
EMBED(page_main, PAGE_FOLDER "/main.js");
EMBED(page_client, PAGE_FOLDER "/client.js");
EMBED(page_markdown, PAGE_FOLDER "/markdown.js");
EMBED(page_memory, PAGE_FOLDER "/memory.js");
EMBED(page_storage, PAGE_FOLDER "/storage.js");
EMBED(page_turns, PAGE_FOLDER "/turns.js");
EMBED(page_marked, MARKED_SCRIPT);
EMBED(page_purify, PURIFY_SCRIPT);
EMBED(page_highlight, HIGHLIGHT_SCRIPT);

namespace weir {

const PageFile* find_page_file(std::string_view path) {
  constexpr std::string_view kScript = "text/javascript; charset=utf-8";
  static const PageFile files[]{
      {"/", "text/html; charset=utf-8", page_index},  {"/page/style.css", "text/css; charset=utf-8", page_style},
      {"/page/icon.svg", "image/svg+xml", page_icon}, {"/page/main.js", kScript, page_main},
      {"/page/client.js", kScript, page_client},      {"/page/markdown.js", kScript, page_markdown},
      {"/page/memory.js", kScript, page_memory},      {"/page/storage.js", kScript, page_storage},
      {"/page/turns.js", kScript, page_turns},        {"/page/marked.js", kScript, page_marked},
      {"/page/purify.js", kScript, page_purify},      {"/page/highlight.js", kScript, page_highlight}};
  for (const PageFile& file : files)
    if (file.path == path) return &file;
  return nullptr;
}

void serve_page_file(HttpExchange& exchange, const PageFile& file) {
  // Whatever a model writes, the page runs only its own scripts and reaches only this server.
  exchange.add_header("Content-Security-Policy",
                      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
                      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  exchange.add_header("Cache-Control", "no-cache");
  exchange.respond({.body = std::string(file.text), .content_type = std::string(file.content_type)});
}

}  // namespace weir
