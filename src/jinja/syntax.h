// A parsed template. No expression is taller than kMaxDepth, and blocks nest at most kMaxSyntaxNesting deep.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jinja/operators.h"
#include "jinja/value.h"

namespace weir::jinja {

// A variable's index in Syntax::names.
using Symbol = size_t;

// The variables that the interpreter sets itself come first.
constexpr Symbol kLoopSymbol = 0;
constexpr Symbol kCallerSymbol = 1;
constexpr Symbol kVarargsSymbol = 2;
constexpr Symbol kKwargsSymbol = 3;

struct Expression {
  // The comments list the operands.
  enum class Form {
    literal,
    variable,
    list,         // items...
    tuple,        // items...
    dict,         // key, value, key, value...
    attribute,    // object
    item,         // object, key
    slice,        // object, start, stop, step
    call,         // function, arguments...
    filter,       // subject, arguments...
    test,         // subject, arguments...
    binary,       // left, right
    comparison,   // first, second, third...
    negative,     // operand
    logical_not,  // operand
    logical_and,  // left, right
    logical_or,   // left, right
    conditional,  // condition, if true, if false
    block_text,   // the subject of a block's filters: what its body wrote
  };

  Form form = Form::literal;
  int line = 0;
  int height = 1;
  std::vector<Expression> operands;
  Value value;  // the literal, or the name of the variable, attribute, filter or test
  Symbol symbol = 0;
  Operator operation = nullptr;
  std::vector<Comparison> comparisons;  // between neighbouring operands
  std::vector<Value> keywords;          // the names of the last arguments
};

struct Statement;
using Block = std::vector<Statement>;

struct Branch {
  Expression condition;
  Block body;
};

struct Parameter {
  Symbol symbol;
  std::optional<Expression> fallback;
};

struct Signature {
  std::vector<Parameter> parameters;
  // A macro takes these only if its body names them.
  bool takes_caller = false;
  bool takes_varargs = false;
  bool takes_kwargs = false;
};

struct Statement {
  enum class Form {
    output,         // {{ value }}, and literal text
    branches,       // if ... elif ... else otherwise
    loop,           // for target in value if condition: body else otherwise
    assign,         // set target = value
    assign_block,   // set target | value: body
    filter_block,   // filter value: body
    with,           // with target = value: body
    macro,          // macro target(signature): body
    call_block,     // call(signature) value: body
    break_loop,     // break
    continue_loop,  // continue
  };

  Form form = Form::output;
  int line = 0;
  Expression target;  // a variable, a tuple of targets, or an attribute of a variable
  Expression value;
  std::optional<Expression> condition;
  std::vector<Branch> branches;
  Signature signature;
  Block body;
  Block otherwise;
};

struct Syntax {
  Block body;
  std::vector<std::string> names;
};

}  // namespace weir::jinja
