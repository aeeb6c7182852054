#include "chat/constraints/call_grammar.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "chat/calls/cursor.h"
#include "chat/constraints/grammar_writer.h"

namespace weir {
namespace {

// With tags, the line break after the name or a parameter counts as the start of whatever comes next.
class CallWriter {
 public:
  explicit CallWriter(const CallSyntax& syntax)
      : syntax_(syntax),
        has_tags_(syntax.arguments == CallSyntax::Arguments::tags),
        writer_(has_tags_ ? GrammarWriter::Syntax::tags : GrammarWriter::Syntax::bare_keys),
        outline_{.arguments = syntax.arguments,
                 .ending = has_tags_ ? fmt::format("\n{}", syntax.after_arguments) : "}"} {}

  void add(const DeclaredTools::Tool& tool) {
    const std::string owner = "tool " + quote(tool.name);
    if (!GrammarWriter::can_stand_raw(tool.name) || breaks_tag(tool.name) || tool.name.find('{') != std::string::npos) {
      throw RequestError("{}: a call cannot spell this name", owner);
    }
    const std::string head = fmt::format("{}{}{}", syntax_.before_name, tool.name, has_tags_ ? ">" : "{");
    CallOutline::Tool outline{.head = head};
    std::string member;
    if (!tool.parameters->is_null()) {
      Schema schema(*tool.parameters, owner, tool.strict);
      try {
        member = write_members(schema, outline);
      } catch (const RequestError&) {
        if (tool.strict) throw;
        outline = {.head = head, .takes_any_key = true};
        member = any_member(has_tags_ ? "raw" : "any");
      }
      writer_.forget_references();
    }
    std::string members;
    if (!member.empty()) members = has_tags_ ? member + "*" : fmt::format(R"(({0} ("," {0})*)?)", member);
    calls_.push_back(fmt::format("{} {} {}", grammar_literal(head), members, grammar_literal(outline_.ending)));
    outline_.tools.push_back(std::move(outline));
  }

  CallGrammar finish() { return {writer_.finish(fmt::to_string(fmt::join(calls_, " | "))), std::move(outline_)}; }

 private:
  bool breaks_tag(const std::string& name) const {
    return has_tags_ && (name.empty() || name.find_first_of("<>\n") != std::string::npos);
  }

  // The router trims a key, takes a leading quote for part of the tag, and looks only so far for the tag's end.
  bool breaks_parameter_tag(const std::string& key) const {
    return breaks_tag(key) || (has_tags_ && (trim_call_space(key).size() != key.size() || key.starts_with('"') ||
                                             key.size() > CallCursor::kMaxWordBytes));
  }

  std::string any_member(const std::string& value) {
    return writer_.add_rule((has_tags_ ? R"("\n<parameter=" [A-Za-z0-9_.\-]+ ">\n" )" : R"(key ":" )") + value);
  }

  // Returns the rule of one parameter, or nothing if the tool has none.
  std::string write_members(Schema& schema, CallOutline::Tool& outline) {
    const auto place = has_tags_ ? GrammarWriter::Place::tagged : GrammarWriter::Place::nested;
    const SchemaNode node = schema.root();
    const std::vector<SchemaProperty> properties = schema.properties(node);
    if ((node.types() & kObjectType) == 0) schema.refuse(node, "type", "must be object");
    for (const char* keyword : {"anyOf", "oneOf", "enum", "const"}) {
      if (node.find(keyword)) schema.refuse(node, keyword, "is not supported for a tool's parameters as a whole");
    }
    if (properties.size() > kMostTrackedKeys) {
      schema.refuse(node, "properties", fmt::format("has more than {} members", kMostTrackedKeys));
    }
    if (writer_.is_full()) schema.refuse(node, "schema", "makes the grammar too large");

    if (properties.empty()) {
      const nlohmann::ordered_json* declared = node.find("properties");
      const nlohmann::ordered_json* additional = node.find("additionalProperties");
      if (declared && !(additional && declared->empty())) return "";
      if (additional && *additional == false) return "";
      outline.takes_any_key = true;
      const SchemaNode values = additional ? schema.read(*additional, "#/additionalProperties") : SchemaNode();
      return any_member(writer_.value(schema, values, place));
    }

    std::vector<std::string> members;
    members.reserve(properties.size());
    for (const SchemaProperty& property : properties) {
      if (breaks_parameter_tag(property.name)) {
        schema.refuse(node, "properties", "has a name that a call cannot spell");
      }
      const std::string rule = writer_.property_value(schema, node, property, place);
      outline.required[members.size()] = property.is_required;
      outline.keys.push_back(has_tags_ ? "\n<parameter=" + property.name + ">\n" : writer_.key_text(property.name));
      members.push_back(grammar_literal(outline.keys.back()) + " " + rule);
    }
    return writer_.add_rule(fmt::to_string(fmt::join(members, " | ")));
  }

  const CallSyntax& syntax_;
  bool has_tags_;
  GrammarWriter writer_;
  CallOutline outline_;
  std::vector<std::string> calls_;
};

}  // namespace

CallGrammar write_call_grammar(const CallSyntax& syntax, std::span<const DeclaredTools::Tool* const> tools) {
  CallWriter writer(syntax);
  // The strict ones first, so that the others cannot use up the grammar's room.
  for (const bool strict : {true, false}) {
    for (const DeclaredTools::Tool* tool : tools) {
      if (tool->strict == strict) writer.add(*tool);
    }
  }
  return writer.finish();
}

}  // namespace weir
