// Every flag of every command.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands/commands.h"
#include "engine/engine.h"

namespace weir {

void add_run_flags(CLI::App& command, RunOptions& options);
void add_serve_flags(CLI::App& command, ServeOptions& options);
void add_launch_flags(CLI::App& command, LaunchOptions& options);
// Those that a section of --models-preset may have.
void add_preset_flags(CLI::App& command, ModelSettings& settings);
void add_bench_flags(CLI::App& command, BenchOptions& options);
void add_quality_flags(CLI::App& command, QualityOptions& options);
void add_pull_flags(CLI::App& command, ModelFlags& flags);
void add_inspect_flags(CLI::App& command, InspectOptions& options);

// How messages name a setting.
std::string_view flag_of(Option named);

// Flags that change what a model computes: adapters, and rotary positions.

void add_model_change_flags(CLI::App& command, EngineOptions& engine);

void add_media_flags(CLI::App& command, MediaOptions& media);

// The flags that say how a reply is sampled, where it ends, and what form it has.

void add_reply_flags(CLI::App& command, SamplingFlags& flags, std::string& chat_template);

}  // namespace weir
