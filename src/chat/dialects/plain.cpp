// Models without thought markers: everything is the answer.
#include "chat/dialects/dialect.h"

namespace weir {

const Dialect& plain_dialect() {
  static const Dialect dialect = {.states = {{.destination = ReplyEvent::Kind::content}}};
  return dialect;
}

}  // namespace weir
