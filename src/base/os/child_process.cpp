#include "base/os/child_process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <sstream>
#include <system_error>

#include "base/error.h"
#include "base/os/process.h"

namespace weir {
namespace {

std::atomic<pid_t> running_child = 0;

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (size_t index = 0; index < strings.size(); ++index) pointers[index] = strings[index].data();
  return pointers;
}

}  // namespace

std::filesystem::path find_program(const std::string& name) {
  const char* const folders = std::getenv("PATH");
  std::istringstream list(folders != nullptr ? folders : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    std::filesystem::path path = std::filesystem::path(folder) / name;
    if (std::error_code absent; is_regular_file(path, absent) && access(path.c_str(), X_OK) == 0) return path;
  }
  return {};
}

int run_program(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                const std::map<std::string, std::string>& variables) {
  std::vector<std::string> words{program};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> entries = environment_entries();
  std::erase_if(entries,
                [&](const std::string& entry) { return variables.contains(entry.substr(0, entry.find('='))); });
  for (const auto& [name, value] : variables) entries.push_back(fmt::format("{}={}", name, value));

  // Unlike an ignored signal, a handler is not inherited.
  struct sigaction action = {};
  action.sa_handler = [](int number) {
    if (const pid_t child = running_child; number == SIGTERM && child > 0) kill(child, SIGTERM);
  };
  action.sa_flags = SA_RESTART;
  std::map<int, struct sigaction> before;
  for (const int number : {SIGINT, SIGQUIT, SIGTERM}) sigaction(number, &action, &before[number]);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  pid_t child = 0;
  const int failure =
      posix_spawn(&child, program.c_str(), &files, nullptr, pointers_to(words).data(), pointers_to(entries).data());
  posix_spawn_file_actions_destroy(&files);
  running_child = child;
  int status = 0;
  while (failure == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  running_child = 0;
  for (const auto& [number, earlier] : before) sigaction(number, &earlier, nullptr);
  if (failure != 0) throw Error("cannot start {}: {}", program.string(), std::generic_category().message(failure));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace weir
