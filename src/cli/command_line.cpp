#include "cli/commands/self_description.h"
#include "cli/flags/arguments.h"
#include "cli/flags/flags.h"
#include "cli/launch/agents.h"
#include "cli/terminal/terminal.h"

namespace weir {

int dispatch_command(std::vector<std::string> arguments) {
  spell_option = flag_of;
  CLI::App program("Runs Gemma 4 and Qwen3.5 to Qwen4 on this machine.", "weir");
  program.set_version_flag("--version", "weir " WEIR_VERSION);
  program.option_defaults()->take_last();
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(38);

  int status = 0;
  const auto add = [&](const char* name, const char* description, const char* example,
                       const std::function<int()>& command) -> CLI::App& {
    return *program.add_subcommand(name, description)
                ->footer(fmt::format("Example: {}", example))
                ->callback([&status, command] { status = command(); });
  };
  const auto print = [](const std::string& text) {
    write_now(stdout, text);
    return 0;
  };
  RunOptions run;
  ServeOptions serve;
  LaunchOptions launch;
  ModelFlags pulled;
  std::vector<std::string> removed;
  InspectOptions inspect;
  BenchOptions bench;
  QualityOptions quality;
  bool checks_devices = false;
  add_run_flags(add("run", "Chat in the terminal, or answer one prompt",
                    "weir run -m model.gguf -p \"Why is the sky blue?\"", [&] { return run_command(run); }),
                run);
  add_serve_flags(add("serve", "Serve a chat page, and the HTTP APIs of OpenAI, Anthropic and Ollama",
                      "weir serve -m model.gguf -c 16384 --port 8080", [&] { return serve_command(serve); }),
                  serve);
  add_launch_flags(add("launch", "Start a coding agent on a local model",
                       "weir launch claude -m model.gguf -- --continue", [&] { return launch_command(launch); }),
                   launch);
  add_pull_flags(add("pull", "Download a model", "weir pull ggml-org/Qwen3.5-0.8B-GGUF:Q4_0",
                     [&] { return pull_command(pulled); }),
                 pulled);
  add("list", "List the downloaded models, and Ollama's", "weir list", list_command);
  add("rm", "Remove downloaded models", "weir rm ggml-org/Qwen3.5-0.8B-GGUF:Q4_0",
      [&] { return remove_command(removed); })
      .add_option("MODEL", removed, "As `weir list` names them")
      ->type_name("")
      ->take_all()
      ->required();
  add_inspect_flags(
      add("inspect", "Describe a model, and the memory that it needs",
          "weir inspect model.gguf -c 32768 -ctk q8_0 -ctv q8_0", [&] { return inspect_command(inspect); }),
      inspect);
  add_bench_flags(add("bench", "Measure prefill and decode against this machine's limits", "weir bench -m model.gguf",
                      [&] { return bench_command(bench); }),
                  bench);
  add_quality_flags(add("quality", "Measure what smaller cache types cost on a text",
                        "weir quality -m model.gguf -f notes.txt", [&] { return quality_command(quality); }),
                    quality);
  add("devices", "List the CPU and the GPUs", "weir devices --check", [&] {
    return devices_command(checks_devices);
  }).add_flag("--check", checks_devices, "Compare every kernel of each GPU with the CPU, and time the main ones");
  add("completion", "Print a completion script for bash and zsh", "source <(weir completion)",
      [&] { return print(completion_script(program)); });
  add("manual", "Print the manual page", "weir manual | man -l -", [&] { return print(manual_page(program)); });
  program.footer("`weir COMMAND --help` lists a command's flags.");

  if (const auto end = std::ranges::find(arguments, "--"); end != arguments.end() && arguments.front() == "launch") {
    launch.agent_arguments.assign(end + 1, arguments.end());
    arguments.erase(end, arguments.end());
  }
  arguments = translate_arguments(program, arguments);
  serve.arguments.assign(arguments.begin() + 1, arguments.end());
  launch.serve.arguments = serve.arguments;
  if (const auto agent = std::ranges::find_first_of(launch.serve.arguments, agents(), {}, {}, &Agent::name);
      agent != launch.serve.arguments.end())
    launch.serve.arguments.erase(agent);
  launch.names_port = std::ranges::count(arguments, "--port") > 0;
  try {
    program.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));  // CLI11 reads from the back
  } catch (const CLI::Success& finished) {
    return program.exit(finished);
  }
  return status;
}

}  // namespace weir
