#include "base/os/process.h"

#include <malloc.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/os/resources.h"

namespace weir {

void prepare_process() {
  // Mesa's layer for choosing a GPU would connect to the display, and print errors where there is none.
  setenv("NODEVICE_SELECT", "1", 0);
  // Each further arena of malloc reserves 64 MiB of addresses, which the memory plan cannot foresee.
  if (address_room()) mallopt(M_ARENA_MAX, 1);
}

std::vector<std::string> environment_entries() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

std::string registered_home_folder() {
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : "";
}

int thread_number() { return gettid(); }

void ignore_signals_on_this_thread() {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool is_terminal(std::FILE* file) { return isatty(fileno(file)) == 1; }

int terminal_columns(std::FILE* file) {
  winsize size{};
  ioctl(fileno(file), TIOCGWINSZ, &size);
  return size.ws_col;
}

bool has_unread_input() {
  int waiting = 0;
  return ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

void suspend_job() { kill(0, SIGTSTP); }

}  // namespace weir
