#include <gmock/gmock.h>

#include "base/captured_log.h"

namespace weir {
namespace {

TEST(Log, KeepsEachMessageToOneLineOfPlainText) {
  const CapturedLog log;
  logger().warn("loading {}", "a\r\nb\x1b[2J\x7f é🦆");
  EXPECT_THAT(log.str(), testing::EndsWith("loading a\\x0d\\x0ab\\x1b[2J\\x7f é🦆\n"));
}

}  // namespace
}  // namespace weir
