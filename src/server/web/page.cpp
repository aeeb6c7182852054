#include "server/web/page.h"

#include <cstdint>

// The assembler copies each file in, after its size.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define PAGE_FILE(name, route, source)                                                                      \
  asm(".pushsection .rodata\n.balign 4\n" #name "_size: .long 1f - " #name "\n" #name ": .incbin \"" source \
      "\"\n1:\n.popsection");                                                                               \
  extern "C" [[gnu::visibility("hidden")]] const uint32_t name##_size;                                      \
  extern "C" [[gnu::visibility("hidden")]] const char name[];
// NOLINTEND(bugprone-macro-parentheses)
#include "page_files.inc"
#undef PAGE_FILE

namespace weir {
namespace {

const char* content_type_of(std::string_view path) {
  if (path.ends_with(".js")) return "text/javascript; charset=utf-8";
  if (path.ends_with(".css")) return "text/css; charset=utf-8";
  if (path.ends_with(".svg")) return "image/svg+xml";
  if (path.ends_with(".woff2")) return "font/woff2";
  return "text/html; charset=utf-8";
}

}  // namespace

const PageFile* find_page_file(std::string_view path) {
  static const PageFile files[]{
#define PAGE_FILE(name, route, source) {route, {name, name##_size}},
#include "page_files.inc"
#undef PAGE_FILE
  };
  for (const PageFile& file : files)
    if (file.path == path) return &file;
  return nullptr;
}

void serve_page_file(HttpExchange& exchange, const PageFile& file) {
  // Whatever a model writes, the page runs only its own scripts and reaches only this server.
  exchange.add_header("Content-Security-Policy",
                      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
                      "media-src data:; font-src 'self'; "
                      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
  exchange.add_header("Cache-Control", "no-cache");
  exchange.respond({.body = std::string(file.bytes), .content_type = content_type_of(file.path)});
}

}  // namespace weir
