#include <cstdlib>
#include <exception>

#include "cli/commands.h"
#include "cli/terminal.h"

int main(int count, char** arguments) {
  // Mesa's layer for choosing a GPU would connect to the display, and print errors where there is none.
  setenv("NODEVICE_SELECT", "1", 0);
  try {
    return weir::dispatch_command({arguments + 1, arguments + count});
  } catch (const std::exception& failure) {
    weir::report_error(failure.what());
    return 1;
  }
}
