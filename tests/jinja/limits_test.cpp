#include <gmock/gmock.h>

#include "jinja/rendering.h"

namespace weir::jinja {
namespace {

using testing::HasSubstr;

constexpr Limits kSmall = {.steps = 200'000, .text_bytes = 100'000, .memory_bytes = 1'000'000};

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

// Sets ns.x to `expression`, over and over.
std::string grow(std::string_view start, std::string_view expression, int count) {
  return fmt::format("{{% set ns = namespace(x={}) %}}{{% for i in range({}) %}}{{% set ns.x = {} %}}{{% endfor %}}",
                     start, count, expression);
}

TEST(Limits, WorkIsBounded) {
  const std::string sources[] = {
      "{% set r = range(999) %}{% for a in r %}{% for b in r %}{% for c in r %}{% endfor %}{% endfor %}{% endfor %}",
      "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
      grow("1", "[ns.x, ns.x]", 80) + "{{ ns.x == ns.x }}",
      "{% set s = 'a' * 50000 %}{% for i in range(999) %}{{ 'b' in s }}{% endfor %}",
  };
  for (const std::string& source : sources) EXPECT_THAT(error_of(source, kSmall), HasSubstr("200000 steps")) << source;
}

TEST(Limits, LongPatternsAndNamesCostSteps) {
  const std::string zeros(50'000, '0');
  const std::string sources[] = {
      grow("1", "'{" + zeros + "}'.format(1)", 999),
      grow("1", "strftime_now('%Y\\0" + zeros + "')", 20),
      "{% macro f(a" + zeros + ") %}{% endmacro %}" + grow("1", "f(a" + zeros + "=1)", 999),
  };
  for (const std::string& source : sources) {
    EXPECT_THAT(error_of(source, kSmall), HasSubstr("200000 steps")) << source.substr(0, 80);
  }
}

TEST(Limits, ProcessorTimeIsBounded) {
  EXPECT_THAT(error_of(grow("1", "1e308 % 1e-308", 9), {.seconds = 0}), HasSubstr("limit of 0 seconds"));
}

TEST(Limits, TextIsBounded) {
  const std::string sources[] = {
      grow("'ab'", "ns.x + ns.x", 80),
      grow("1", "[ns.x, ns.x]", 80) + "{{ ns.x | tojson(indent=9) }}",
      "{{ 'abcdefgh' * 10 ** 30 }}",
  };
  for (const std::string& source : sources) EXPECT_THAT(error_of(source, kSmall), HasSubstr("100000 bytes")) << source;
}

TEST(Limits, MemoryInUseIsBounded) {
  EXPECT_THAT(error_of("{{ [1] * 10 ** 30 }}", kSmall), HasSubstr("bytes of memory"));
  EXPECT_THAT(error_of(grow("[]", "ns.x + ['abcdefgh' * 100 * 100]", 30), kSmall), HasSubstr("bytes of memory"));
  EXPECT_EQ(error_of(grow("[]", "['abcdefgh' * 100 * 100]", 30), {.memory_bytes = 1'000'000}), "no error");
  EXPECT_THAT(error_of("{{ range(100001) }}"), HasSubstr("limit of 100000"));
  EXPECT_THAT(error_of("{{ 2 ** 1000 }}"), HasSubstr("128 bits"));
  EXPECT_THAT(error_of("{{ ('f' * 40) | int(base=16) }}"), HasSubstr("128 bits"));
  EXPECT_THAT(error_of(std::string(kMaxSourceBytes + 1, 'a')), HasSubstr("limit of 1048576"));
}

TEST(Limits, DepthIsBounded) {
  const std::string sources[] = {
      "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
      "{% macro f(a=f()) %}{% endmacro %}{{ f() }}",
      "{{ " + repeated("(", 5000) + "1 }}",
      "{{ " + repeated("-", 5000) + "1 }}",
      "{{ " + repeated("not ", 5000) + "1 }}",
      "{% for " + repeated("(", 5000) + "a %}",
      repeated("{% if a %}", 5000),
      grow("1", "[ns.x]", 5000),
      grow("1", "[ns.x].index", 5000),
  };
  for (const std::string& source : sources) {
    EXPECT_THAT(error_of(source), HasSubstr("the limit of")) << source.substr(0, 80);
  }
  EXPECT_THAT(error_of("{{ 1" + repeated(" + 1", 5000) + " }}"), HasSubstr("an expression is deeper than the limit"));
  const Json deep = Json::parse("{\"a\":" + repeated("[", 50'000) + repeated("]", 50'000) + "}");
  EXPECT_THAT(error_of("", {}, deep), HasSubstr("limit of 256"));
}

TEST(Limits, AnIndexTooWideToReadFindsNothing) {
  EXPECT_EQ(render("{{ [[1]] | map(attribute='99999999999999999999', default=2) | first }}").text, "2");
}

TEST(Limits, NamespacesMayFormChainsAndCycles) {
  EXPECT_EQ(render(grow("1", "namespace(next=ns.x, root=ns)", 30'000) + "{{ ns.x.next.root == ns }}").text, "True");
}

TEST(Limits, WhatLeavesItsScopeIsSafeToUse) {
  const std::string start = "{% set ns = namespace() %}{% for i in [1, 2, 3] if i %}";
  EXPECT_THAT(error_of(start + "{% macro f() %}{{ i }}{% endmacro %}{% set ns.f = f %}{% endfor %}{{ ns.f() }}"),
              HasSubstr("has ended"));
  EXPECT_EQ(render(start + "{% set ns.loop = loop %}{% break %}{% endfor %}{{ ns.loop.last }}").text, "True");
}

}  // namespace
}  // namespace weir::jinja
