// How each coding agent is pointed at a server, by arguments and variables alone.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace weir {

struct AgentTarget {
  std::string url;
  std::string key;  // never empty, since the agents insist on one
  std::string model;
  int context = 0;
  bool takes_images = false;
};

struct AgentCall {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> variables;
  std::string file = {};  // if it is not empty, the path of a file with this text follows the arguments
};

struct Agent {
  std::string_view name;  // of its program too
  AgentCall (*call)(const AgentTarget&);
};

std::span<const Agent> agents();

}  // namespace weir
