#include <gtest/gtest.h>

#include "jinja/rendering.h"

namespace weir::jinja {
namespace {

// The output, with the caller's spans in «».
std::string marked(const Output& output) {
  std::string text = output.text;
  for (auto span = output.caller_spans.rbegin(); span != output.caller_spans.rend(); ++span) {
    text.insert(span->end, "»").insert(span->begin, "«");
  }
  return text;
}

TEST(Origin, SurvivesEveryOperation) {
  const Json variables = {{"s", " a,é "}, {"d", {{"k", "v\n"}}}, {"empty", ""}, {"pattern", "%%{{"}};
  const std::pair<const char*, const char*> cases[] = {
      {"{{ '<' + s + '>' ~ empty ~ s ~ s }}", "<« a,é »>« a,é  a,é »"},
      {"{{ ('<' + s + '>')[:3] }}|{{ ('<' + s)[::-2] }}|{{ s[1] }}", "<« a»|« , »|«a»"},
      {"{{ ('<' + s + '>').split(',') | join('+') }}", "<« a»+«é »>"},
      {"{{ s.rsplit(',')[0] }}{{ '+'.join(s.partition(',')) }}", "« a a»+«,»+«é »"},
      {"{{ (' ' + s) | trim }}|{{ s.split()[0] }}|{{ s.splitlines()[0].removeprefix(' a') }}", "«a,é»|«a,é»|«,é »"},
      {"{{ s | replace(',', '<>') }}|{{ '<x>'.replace('x', s) }}", "« a»<>«é »|<« a,é »>"},
      {"{{ ('ß' + s) | upper }}|{{ s | title }}|{{ s | trim | capitalize }}", "SS« A,É »|« A,é »|«A,é»"},
      {"{{ d | tojson }}|{{ s | tojson(true) }}", "{\"«k»\": \"«v\\n»\"}|\"« a,\\u00e9 »\""},
      {"{{ d }}|{{ [s] | string }}", "{'«k»': '«v\\n»'}|['« a,é »']"},
      {"{{ '<%s>' % s }}{{ '<{}>'.format(s) }}{{ (pattern % ()).format() }}", "<« a,é »><« a,é »>«%{»"},
      {"{% for k, v in d | dictsort %}{{ k }}={{ v | indent(first=true) }}{% endfor %}", "«k»=    «v»\n"},
      {"{% for c in s[:2] %}{{ c * 2 }}.{% endfor %}{{ s | reverse | e }}", "«  ».«aa».« é,a »"},
      {"{% macro f(x) %}<{{ x }}>{% endmacro %}{% set t %}{{ f(s) }}{% endset %}{{ t | safe }}", "<« a,é »>"},
      {"{{ strftime_now(s) }}", "« a,é »"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(marked(render(source, variables)), expected) << source;
}

TEST(Origin, OwnVariablesAndTrustedWordsAreNotTheCallers) {
  const Json caller = {{"role", "user"}, {"text", "user "}, {"both", "caller"}};
  const Json own = {{"bos", "<s>"}, {"both", "own"}};
  EXPECT_EQ(marked(Template("{{ bos }}{{ role }}:{{ text }}:{{ both }}").render({caller, own, {"user"}})),
            "<s>user:«user »:«caller»");
}

}  // namespace
}  // namespace weir::jinja
