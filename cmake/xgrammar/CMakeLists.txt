# XGrammar's C++ core. No distribution packages it, and its own CMake files insist on Python bindings, so pip fetches its
# makers' source package into a cache that all build trees share, and the target is defined here.
set(WEIR_XGRAMMAR_SOURCE "" CACHE PATH "An unpacked source package of XGrammar, to use in place of fetching it")

set(requirements ${CMAKE_CURRENT_SOURCE_DIR}/requirements.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${requirements})
file(READ ${requirements} pin)
string(REGEX REPLACE "==([^ ]+) .*" "-\\1" package "${pin}")

if(WEIR_XGRAMMAR_SOURCE)
  set(source ${WEIR_XGRAMMAR_SOURCE})
  set(cache ${CMAKE_CURRENT_BINARY_DIR})
else()
  if(IS_ABSOLUTE "$ENV{XDG_CACHE_HOME}")
    set(cache $ENV{XDG_CACHE_HOME}/weir/build)
  elseif(IS_ABSOLUTE "$ENV{HOME}")
    set(cache $ENV{HOME}/.cache/weir/build)
  else()
    set(cache ${CMAKE_CURRENT_BINARY_DIR})
  endif()
  set(source ${cache}/${package})
  file(LOCK ${cache} DIRECTORY GUARD FILE)
  if(NOT EXISTS ${source})
    message(NOTICE "Fetching ${package} into ${cache}")
    set(download ${cache}/download)
    file(REMOVE_RECURSE ${download})
    # When pip itself builds weir, its PYTHONPATH hides every installed package.
    execute_process(
      COMMAND python3 -E -m pip download --quiet --disable-pip-version-check --no-deps --no-binary xgrammar
        --require-hashes --requirement ${requirements} --dest ${download}
      RESULT_VARIABLE failure)
    if(failure)
      message(FATAL_ERROR "pip could not fetch ${package}. Unpack its source package and set WEIR_XGRAMMAR_SOURCE.")
    endif()
    file(ARCHIVE_EXTRACT INPUT ${download}/${package}.tar.gz DESTINATION ${download})
    file(RENAME ${download}/${package} ${source})
    file(REMOVE_RECURSE ${download})
  endif()
endif()
if(NOT EXISTS ${source}/cpp/grammar_matcher.cc)
  message(FATAL_ERROR "${source} is not the source package ${package}")
endif()

# Every build type compiles it with the same commands, without sanitizers, so that ccache compiles it once.
string(TOUPPER ${CMAKE_BUILD_TYPE} build_type)
set(CMAKE_CXX_FLAGS_${build_type} "")
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -w -DNDEBUG)

add_library(xgrammar STATIC)
set_target_properties(xgrammar PROPERTIES CXX_STANDARD 17 UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(xgrammar SYSTEM PUBLIC
  ${source}/include ${source}/cpp ${source}/3rdparty/dlpack/include ${source}/3rdparty/picojson)
target_compile_definitions(xgrammar PUBLIC XGRAMMAR_ENABLE_CPPTRACE=0 XGRAMMAR_ENABLE_INTERNAL_CHECK=0)
target_link_libraries(xgrammar PUBLIC Threads::Threads INTERFACE weir_base)

# Compiles files of cpp/ as one unit, because most of the time goes to the headers that they share.
function(xgrammar_unit name optimisation)
  list(TRANSFORM ARGN REPLACE ".+" "#include <\\0.cc>\n")
  string(JOIN "" includes ${ARGN})
  set(unit ${cache}/${package}-${name}.cpp)
  file(CONFIGURE OUTPUT ${unit} CONTENT "${includes}")
  target_sources(xgrammar PRIVATE ${unit})
  set_source_files_properties(${unit} PROPERTIES COMPILE_OPTIONS ${optimisation})
endfunction()

set(cancellable ${cache}/${package}-cancellable)

# XGrammar has no way to stop a call, and one call can take minutes. This makes a copy of cpp/NAME.cc in which
# the function that opens with `opening` first calls throw_if_cancelled().
function(xgrammar_checkpoint name opening)
  file(READ ${source}/cpp/${name}.cc text)
  string(REPLACE "${opening}" "${opening} weir::throw_if_cancelled();" changed "${text}")
  if(changed STREQUAL text)
    message(FATAL_ERROR "${source}/cpp/${name}.cc lacks '${opening}'")
  endif()
  string(PREPEND changed "namespace weir { void throw_if_cancelled(); }\n")
  file(CONFIGURE OUTPUT ${cancellable}/${name}.cc CONTENT "@changed@" @ONLY)
endfunction()

# Matching and working out masks go through the first, and compiling through the other two.
xgrammar_checkpoint(earley_parser "EarleyParser::Advance(const uint8_t ch, bool debug_print) {")
xgrammar_checkpoint(fsm "int FSM::AddState() {")
xgrammar_checkpoint(grammar_builder "GrammarBuilder::AddGrammarExpr(const GrammarExpr& grammar_expr) {")

xgrammar_unit(parser -O2 ${cancellable}/earley_parser grammar_matcher)
xgrammar_unit(masks -O1 compiled_grammar grammar_compiler tokenizer_info)
xgrammar_unit(builders -O1 ${cancellable}/fsm fsm_builder ${cancellable}/grammar_builder grammar_functor)
# Front ends, which weir uses little or not at all.
xgrammar_unit(syntax -O0 config grammar grammar_parser grammar_printer lark_converter regex_converter suffix_automata
  testing converter_ext/minimax_m3 support/logging support/recursion_guard)
xgrammar_unit(schemas -O0 json_schema_converter structural_tag converter_ext/cohere converter_ext/deepseek
  converter_ext/gemma converter_ext/glm converter_ext/kimi_k3 converter_ext/minimax converter_ext/qwen)
