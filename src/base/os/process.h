// This process, its user and its terminal.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace weir {

// For a program, before it starts a thread. A library leaves these settings to its host.
void prepare_process();

// Each is NAME=VALUE.
std::vector<std::string> environment_entries();
// As the system's list of users has it, or empty.
std::string registered_home_folder();
// No other thread of the machine has it.
int thread_number();
// A limit on the size of files then fails this thread's write, as a full disk does, and leaves the process alone.
void ignore_signals_on_this_thread();

bool is_terminal(std::FILE* file);
// 0 if it does not say.
int terminal_columns(std::FILE* file);
bool has_unread_input();
// As Ctrl-Z does.
void suspend_job();

}  // namespace weir
