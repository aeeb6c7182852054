// The flags of llama-server that weir has no use for, or no feature.
#include "cli/foreign/foreign_flags.h"

namespace weir {

std::span<const ForeignFlag> llama_cpp_flags() {
  constexpr std::string_view kThreads = "-t sets the threads; start weir under taskset, numactl or nice for the rest";
  constexpr std::string_view kLoading = "weights are copied into memory where they fit";
  constexpr std::string_view kPlacing =
      "what fits goes on the GPU, unless -ngl, --cpu-moe or --n-cpu-moe says otherwise";
  constexpr std::string_view kCaching = "prompts are cached; see --cache-ram";
  constexpr std::string_view kUncut = "a prompt is never cut; one that is too long gets an error";
  constexpr std::string_view kSamplers = "weir samples with --temp, --top-k, --top-p, --min-p, the penalties and DRY";
  constexpr std::string_view kDrafter = "the drafter runs beside the model, and adapts; see --draft-length";
  constexpr std::string_view kEmbeds = "a model's files say whether it embeds or reranks, and how it pools";
  constexpr std::string_view kOnDemand = "models are loaded on demand, as far as memory and --models-max allow";
  constexpr std::string_view kTools = "weir runs no tools; the client runs those that the model calls";
  constexpr std::string_view kLog = "the log goes to standard error, and --verbose adds to it";
  constexpr std::string_view kOrigins = "--allow-origin says whose pages may call";
  constexpr std::string_view kTemplate =
      "the model's Jinja template is used, unless --chat-template-file names another";
  constexpr std::string_view kParsing = "thoughts always go to reasoning_content; /v1/completions gives the raw text";
  constexpr std::string_view kPrefill =
      "a final assistant message is continued, unless a request has continue_final_message false";
  static constexpr ForeignFlag kFlags[]{
      // Threads, memory and devices
      skipped_with_value(
          "-tb --threads-batch --threads-http -C --cpu-mask -Cr --cpu-range --cpu-strict --prio --poll "
          "-Cb --cpu-mask-batch -Crb --cpu-range-batch --cpu-strict-batch --prio-batch --poll-batch --numa",
          kThreads),
      skipped_with_value("-b --batch-size", "-ub sets the size of a step"),
      skipped("-cb --cont-batching -nocb --no-cont-batching", "requests are always batched; -np 1 runs one at a time"),
      skipped("--mmap --no-mmap --mlock -dio --direct-io -ndio --no-direct-io --repack -nr --no-repack --no-host",
              kLoading),
      skipped_with_value("-lm --load-mode -lzm --lazy-mode", kLoading),
      skipped("--check-tensors", "shapes and types are always checked, and values never"),
      skipped("--warmup --no-warmup", "there is no warm-up"),
      skipped_with_value("-fit --fit -fitt --fit-target -fitc --fit-ctx -ncffn --n-cpu-ffn --moe-cache-mib "
                         "--moe-cache-cpu-share",
                         kPlacing),
      skipped("-kvo --kv-offload -nkvo --no-kv-offload",
              "the cache is on the GPU, if one is used; -c, -ctk and -ctv make it smaller"),
      skipped_with_value("-sm --split-mode", "GPUs share a model by layers; --device names them"),
      refused_with_value("--rpc", "a model runs on one machine; start a replica on each"),

      // The context and the cache
      skipped("-kvu --kv-unified -no-kvu --no-kv-unified", "all requests share one context"),
      skipped("--cache-prompt --swa-full --cache-idle-slots --no-cache-idle-slots", kCaching),
      skipped_with_value("--cache-reuse -ctxcp --ctx-checkpoints --swa-checkpoints -cms --checkpoint-min-step -cpent "
                         "--checkpoint-every-n-tokens -sps --slot-prompt-similarity -dt --defrag-thold",
                         kCaching),
      skipped_with_value("--slot-save-path --prompt-cache",
                         "slots are not saved on request; --cache-dir keeps the whole cache"),
      skipped("--no-context-shift", kUncut), skipped_with_value("--keep", kUncut), refused("--context-shift", kUncut),

      // Sampling
      skipped_with_value("--top-nsigma --top-n-sigma --xtc-probability --dynatemp-range", kSamplers, "<=0"),
      skipped_with_value("--typical --typical-p", kSamplers, ">=1"), skipped_with_value("--mirostat", kSamplers, "0"),
      skipped_with_value("--adaptive-target", kSamplers, "<0"),
      skipped_with_value("--xtc-threshold --dynatemp-exp --mirostat-lr --mirostat-ent --adaptive-decay",
                         "its sampler is off"),
      skipped("-bs --backend-sampling", "tokens are sampled on the CPU"),

      // Drafting
      skipped_with_value(
          "--spec-draft-n-min --draft-min --draft-n-min --spec-draft-p-min --draft-p-min --spec-draft-p-split "
          "--draft-p-split --spec-draft-sampling --spec-draft-n-ubatch -cd --ctx-size-draft --spec-draft-threads -td "
          "--threads-draft --spec-draft-threads-batch -tbd --threads-batch-draft --spec-draft-cpu-mask -Cd "
          "--cpu-mask-draft --spec-draft-cpu-range -Crd --cpu-range-draft --spec-draft-cpu-strict --cpu-strict-draft "
          "--spec-draft-prio --prio-draft --spec-draft-poll --poll-draft --spec-draft-cpu-mask-batch -Cbd "
          "--cpu-mask-batch-draft --spec-draft-cpu-strict-batch --cpu-strict-batch-draft --spec-draft-prio-batch "
          "--prio-batch-draft --spec-draft-poll-batch --poll-batch-draft --spec-draft-type-k -ctkd "
          "--cache-type-k-draft "
          "--spec-draft-type-v -ctvd --cache-type-v-draft --spec-draft-override-tensor -otd --override-tensor-draft "
          "--spec-draft-n-cpu-moe --spec-draft-ncmoe -ncmoed --n-cpu-moe-draft --spec-draft-device -devd "
          "--device-draft "
          "--spec-draft-ngl -ngld --gpu-layers-draft --n-gpu-layers-draft",
          kDrafter),
      skipped(
          "--spec-draft-cpu-moe -cmoed --cpu-moe-draft --spec-draft-backend-sampling --no-spec-draft-backend-sampling",
          kDrafter),
      skipped_with_value(
          "--spec-ngram-mod-n-min --spec-ngram-mod-n-max --spec-ngram-mod-n-match --spec-ngram-simple-size-n "
          "--spec-ngram-simple-size-m --spec-ngram-simple-min-hits --spec-ngram-map-k-size-n --spec-ngram-map-k-size-m "
          "--spec-ngram-map-k-min-hits --spec-ngram-map-k4v-size-n --spec-ngram-map-k4v-size-m "
          "--spec-ngram-map-k4v-min-hits --spec-ngram-size-n --spec-ngram-size-m --spec-ngram-min-hits -lcs "
          "--lookup-cache-static -lcd --lookup-cache-dynamic",
          "--spec-type ngram follows the longest match in the context"),
      refused_with_value("--spec-synth-len --spec-synth-rates", "a draft is accepted only if the model agrees with it"),

      // Templates and replies
      skipped("--jinja", kTemplate), refused("--no-jinja", kTemplate),
      skipped_with_value("--reasoning-format", kParsing, "auto deepseek"), skipped("--no-skip-chat-parsing", kParsing),
      refused("--skip-chat-parsing", kParsing),
      skipped_with_value("--reasoning-budget-message",
                         "a thought that reaches its budget is closed, with no text added", "''"),
      skipped("--prefill-assistant", kPrefill), refused("--no-prefill-assistant", kPrefill),
      refused("-sp --special", "a reply holds no control tokens; logprobs lists every token"),
      refused("--spm-infill", "/infill puts the prefix first; send another order to /completion"),
      skipped("-e --escape --no-escape", "a flag's text is taken as it is; a shell writes a line end as $'\\n'"),

      // Other models and media
      refused_with_value("--control-vector --control-vector-scaled",
                         "weir has no control vectors; --lora adds an adapter"),
      refused("--control-vector-layer-range", "weir has no control vectors; --lora adds an adapter"),
      refused("--lora-init-without-apply",
              "an adapter applies to every request; start a server with it and one without"),
      refused_with_value("-dr --docker-repo", "download the GGUF file, or name a Hugging Face repository with -m"),
      refused("--embd-gemma-default --fim-qwen-1.5b-default --fim-qwen-3b-default --fim-qwen-7b-default "
              "--fim-qwen-7b-spec --fim-qwen-14b-spec --fim-qwen-30b-default --gpt-oss-20b-default "
              "--gpt-oss-120b-default --vision-gemma-4b-default --vision-gemma-12b-default",
              "weir does not run that model; name a Gemma 4 or a Qwen hybrid with -m"),
      skipped_with_value("--models-memory-margin --tags", kOnDemand),
      skipped("--models-autoload --no-models-autoload", kOnDemand),
      skipped("--media-allow-private-urls", "URLs are fetched only from the hosts of --allowed-media-domains"),
      skipped_with_value("--media-path", "weir reads no file that a request names; send it as a data: URL"),
      skipped_with_value("-mmdev --mmproj-device", "the towers run beside the model, unless --no-mmproj-offload"),
      skipped_with_value("--mtmd-batch-max-tokens", "images are encoded in short steps"),
      skipped_with_value("--video-fps --video-timestamp-interval --video-ffmpeg-dir", "weir reads no video"),
      skipped("--embedding --embeddings --rerank --reranking", kEmbeds), skipped_with_value("--pooling", kEmbeds),
      skipped_with_value("--embd-normalize", "embeddings always have the length 1", "2"),
      skipped_with_value("--tts-lang --tts-voice", "weir makes no speech"),

      // The server
      skipped("--metrics --perf --no-perf", "/metrics and timings are always given"),
      skipped("--props", "/props can always be read, and never changed"),
      skipped_with_value("--ui-config --webui-config --ui-config-file --webui-config-file",
                         "the page follows the server's flags"),
      skipped_with_value("--path", "weir serves only its own page; let a proxy serve other files", "''"),
      skipped_with_value("--api-prefix", "let a proxy remove the prefix", "'' /"),
      skipped("--reuse-port", "a port has one server; put a router in front of several"),
      skipped_with_value("--ssl-key-file --ssl-cert-file", "put a proxy in front of weir for TLS", "''"),
      skipped_with_value("--cors-methods --cors-headers", kOrigins),
      skipped("--cors-credentials --no-cors-credentials", kOrigins),
      refused("--connect", "weir opens no tunnel; use --host with --api-key"),
      skipped_with_value("--connect-code", "weir opens no tunnel"),
      refused("-ag --agent --ui-mcp-proxy --webui-mcp-proxy", kTools),
      refused_with_value("--tools --mcp-servers-config --mcp-servers-json", kTools),
      skipped("-no-ag --no-agent --no-ui-mcp-proxy --no-webui-mcp-proxy --ui-mcp-proxy-allow-private-urls "
              "--allow-unauthenticated-tools",
              kTools),
      skipped_with_value("--tools-runtime", kTools),
      skipped(
          "--log-disable --log-jsonl --no-log-jsonl --log-prefix --no-log-prefix --log-timestamps --no-log-timestamps",
          kLog),
      skipped_with_value("--log-file --log-colors", kLog),
      skipped_with_value("--log-prompts-dir", "prompts are never logged")};
  return kFlags;
}

}  // namespace weir
