find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)

find_program(GLSLC glslc REQUIRED)
find_file(VOLK_SOURCE volk.c PATH_SUFFIXES include REQUIRED)

# The chat page's libraries.
find_file(MARKED_SCRIPT marked.min.js PATH_SUFFIXES share/javascript/marked REQUIRED)
find_file(PURIFY_SCRIPT purify.min.js PATH_SUFFIXES share/nodejs/dompurify/dist REQUIRED)
find_file(HIGHLIGHT_SCRIPT highlight.min.js PATH_SUFFIXES share/javascript/highlight.js REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(libedit REQUIRED IMPORTED_TARGET libedit)
