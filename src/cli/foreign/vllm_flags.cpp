// The flags of vLLM that weir has no use for, or no feature: those in its recipes for weir's models, and other usual
// ones.
#include "cli/foreign/foreign_flags.h"

namespace weir {

std::span<const ForeignFlag> vllm_flags() {
  constexpr std::string_view kByLayers = "GPUs share a model by layers; --device vulkan:0,1 names them";
  constexpr std::string_view kOneMachine = "a model runs on one machine; start a replica on each";
  constexpr std::string_view kKernels = "weir chooses its own kernels";
  constexpr std::string_view kCaching = "prompts are cached; see --cache-ram";
  constexpr std::string_view kMedia = "see --image-max-tokens and --no-mmproj";
  constexpr std::string_view kAdapters = "an adapter needs only --lora";
  static constexpr ForeignFlag kFlags[]{
      skipped_with_value("-tp --tensor-parallel-size -pp --pipeline-parallel-size -dp --data-parallel-size "
                         "--all2all-backend --distributed-executor-backend --master-addr --master-port",
                         kByLayers),
      skipped("-ep --enable-expert-parallel --disable-custom-all-reduce", kByLayers),
      skipped_with_value("--nnodes", kOneMachine, "1"),
      skipped_with_value("--node-rank", kOneMachine, "0"),
      refused("--headless", kOneMachine),
      skipped_with_value("--gpu-memory-utilization --kv-cache-memory-bytes --swap-space",
                         "-c, -ngl and --cache-ram set the memory"),
      skipped_with_value("--cpu-offload-gb", "what does not fit the GPU stays on the CPU"),
      skipped_with_value("--dtype", "weights keep their type, unless --weights quantises them"),
      skipped_with_value("--load-format", "the files say what their format is",
                         "auto safetensors fastsafetensors instanttensor runai_streamer gguf"),
      skipped_with_value("--safetensors-load-strategy", "weights are copied into memory where they fit"),
      skipped_with_value("--revision", "download that revision, and name its folder", "main"),
      skipped_with_value("--tokenizer-mode", "the model's own tokenizer is used", "auto hf"),
      skipped("--trust-remote-code --no-trust-remote-code", "no code of a model is ever run"),
      skipped("--enforce-eager --no-enforce-eager -O0 -O1 -O2 -O3 --enable-flashinfer-autotune "
              "--no-enable-flashinfer-autotune",
              kKernels),
      skipped_with_value("-cc --compilation-config --max-cudagraph-capture-size --attention-backend --attention-config "
                         "--moe-backend --linear-backend --gdn-prefill-backend --additional-config --performance-mode "
                         "--mamba-cache-dtype --mamba-ssm-cache-dtype",
                         kKernels),
      skipped("--enable-chunked-prefill --no-enable-chunked-prefill --async-scheduling --no-async-scheduling",
              "requests are always batched, in steps of -ub tokens"),
      skipped("--enable-prefix-caching --enable-prompt-tokens-details", kCaching),
      skipped_with_value("--block-size --mamba-cache-mode --mamba-block-size --prefix-caching-hash-algo", kCaching),
      skipped("--enable-auto-tool-choice", "calls are always parsed"),
      skipped_with_value("--tool-call-parser --reasoning-parser --chat-template-content-format",
                         "the model's format is recognised"),
      skipped_with_value("--guided-decoding-backend --structured-outputs-config", "schemas are always enforced"),
      skipped("--disable-chunked-mm-input --skip-mm-profiling", kMedia),
      skipped_with_value("--limit-mm-per-prompt --mm-encoder-tp-mode --mm-processor-kwargs --mm-processor-cache-type "
                         "--mm-processor-cache-gb --media-io-kwargs",
                         kMedia),
      skipped_with_value("--allowed-local-media-path",
                         "weir reads no file that a request names; send it as a data: URL"),
      skipped_with_value("--runner --task", "a model's files say what it is for", "auto generate pooling embed score"),
      skipped("--enable-lora", kAdapters),
      skipped_with_value("--max-loras --max-lora-rank --max-cpu-loras", kAdapters),
      skipped("--enable-log-requests --no-enable-log-requests --disable-log-requests --disable-log-stats "
              "--disable-uvicorn-access-log",
              "the log has a line for each request, and holds no prompts"),
      skipped_with_value("--uvicorn-log-level", "--verbose adds to the log"),
      refused_with_value("--ssl-keyfile --ssl-certfile --ssl-ca-certs", "put a proxy in front of weir for TLS"),
      refused_with_value("--config", "give its settings as flags")};
  return kFlags;
}

}  // namespace weir
