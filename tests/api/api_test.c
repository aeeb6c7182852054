/* Uses the C API as a program would. test_doors.py checks what it prints.
 *
 *   api_test TINY AGENT QWEN
 *   api_test MODEL CONVERSATION
 *   api_test EMBEDDER TEXT RERANKER QUERY TEXT */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weir/weir.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(int holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, what);
  exit(1);
}

static void ok(weir_error* error) { expect(error == NULL, error ? weir_error_get_message(error) : "", 0); }

static int fails(weir_error* error, weir_error_kind kind, const char* words) {
  const int matches = error && weir_error_get_kind(error) == kind && strstr(weir_error_get_message(error), words);
  weir_error_free(error);
  return matches;
}

static weir_model* load(const char* name, int context) {
  const weir_options options = {.size = sizeof options, .context = context, .threads = 1, .device = "cpu"};
  weir_model* model = NULL;
  ok(weir_model_load(name, &options, &model));
  return model;
}

static weir_sampling sampling_of(const weir_model* model) {
  weir_sampling sampling = {.size = sizeof sampling};
  ok(weir_model_get_sampling(model, &sampling));
  return sampling;
}

typedef struct Reply {
  char texts[WEIR_EVENT_END + 1][256]; /* by kind, as far as they fit */
  int counts[WEIR_EVENT_END + 1];
  weir_event end;
} Reply;

static Reply drain(weir_stream* stream) {
  Reply reply = {0};
  const weir_event* event = NULL;
  for (ok(weir_stream_next(stream, &event)); event; ok(weir_stream_next(stream, &event))) {
    char* text = reply.texts[event->kind];
    strncat(text, event->text, 255 - strlen(text));
    ++reply.counts[event->kind];
    reply.end = *event;
  }
  EXPECT(reply.end.kind == WEIR_EVENT_END && reply.end.generated_tokens == reply.counts[WEIR_EVENT_TOKEN]);
  weir_stream_free(stream);
  return reply;
}

static void count_line(void* count, int is_warning, const char* line) {
  *(int*)count += !is_warning && strstr(line, "loaded") != NULL;
}

static void test_loading(const char* name) {
  weir_model* model = NULL;
  EXPECT(fails(weir_model_load("absent.gguf", NULL, &model), WEIR_ERROR_LOAD, "absent.gguf") && !model);
  EXPECT(fails(weir_model_load(name, NULL, NULL), WEIR_ERROR_ARGUMENT, "NULL"));
  EXPECT(fails(weir_model_load(name, &(weir_options){0}, &model), WEIR_ERROR_ARGUMENT, "sizeof"));
  const weir_options head = {.size = sizeof head, .draft_head = "org/head"};
  EXPECT(fails(weir_model_load(name, &head, &model), WEIR_ERROR_LOAD, "org/head: no such file or folder, not in the"));
  const weir_options lora = {.size = sizeof lora, .lora = "org/lora"};
  EXPECT(fails(weir_model_load(name, &lora, &model), WEIR_ERROR_LOAD, "org/lora: no such file or folder, not in the"));

  struct {
    weir_options known;
    int64_t added;
  } newer = {{.size = sizeof newer, .cache_type_keys = "q3"}, 1};
  EXPECT(fails(weir_model_load(name, &newer.known, &model), WEIR_ERROR_ARGUMENT, "does not have"));
  newer.added = 0;
  EXPECT(fails(weir_model_load(name, &newer.known, &model), WEIR_ERROR_ARGUMENT, "turbo3"));

  const weir_options weights = {.size = sizeof weights, .weights = "q3"};
  EXPECT(fails(weir_model_load(name, &weights, &model), WEIR_ERROR_ARGUMENT, "weights must be"));
  const weir_options folder = {.size = sizeof folder, .cache_folder = "unused", .cache_mebibytes = -1};
  EXPECT(fails(weir_model_load(name, &folder, &model), WEIR_ERROR_LOAD, ": cache_folder saves"));

  int loads = 0;
  weir_set_log(count_line, &loads);
  newer.known.size = offsetof(weir_options, cache_type_keys); /* an older caller's */
  ok(weir_model_load(name, &newer.known, &model));
  weir_set_log(NULL, NULL);
  EXPECT(loads == 1 && strcmp(weir_model_get_facts(model)->architecture, "llama") == 0);
  weir_model_free(model);
}

static void test_tokens_and_scores(weir_model* model) {
  int32_t* tokens = NULL;
  size_t count = 0;
  for (uint32_t flags = 0; flags <= WEIR_TOKENIZE_PLAIN_TEXT; flags += WEIR_TOKENIZE_PLAIN_TEXT) {
    char* text = NULL;
    size_t length = 0;
    ok(weir_tokenize(model, "a\0<|im_end|>", 12, flags, &tokens, &count));
    ok(weir_detokenize(model, tokens, count, &text, &length));
    EXPECT(count == (flags ? 12 : 3) && length == 12 && memcmp(text, "a\0<|im_end|>", 13) == 0);
    weir_free(tokens);
    weir_free(text);
  }
  EXPECT(fails(weir_tokenize(model, "\xff", 1, 0, &tokens, &count), WEIR_ERROR_ARGUMENT, "UTF-8"));

  float logprobs[5];
  ok(weir_tokenize(model, "A duck", 6, WEIR_TOKENIZE_PROMPT, &tokens, &count));
  ok(weir_score(model, tokens, count, logprobs));
  for (int index = 0; index < 5; ++index) printf("%f%c", logprobs[index], index == 4 ? '\n' : ' ');
  tokens[1] = -1;
  EXPECT(fails(weir_score(model, tokens, count, logprobs), WEIR_ERROR_ARGUMENT, "-1"));
  weir_free(tokens);
}

static void test_chat(weir_model* model) {
  const char* const hello = "{\"messages\": [{\"role\": \"user\", \"content\": \"Hi\"}], \"enable_thinking\": true}";
  weir_sampling sampling = sampling_of(model);
  sampling.stops = (const char* const[]){" friend", NULL};
  weir_stream* stream = NULL;
  ok(weir_chat(model, hello, &sampling, &stream));
  Reply reply = drain(stream);
  EXPECT(strcmp(reply.texts[WEIR_EVENT_THOUGHT], "They greet me, so I greet them.") == 0);
  EXPECT(strcmp(reply.texts[WEIR_EVENT_TEXT], "Hello, dear 🦆") == 0 && reply.end.ending == WEIR_ENDING_STOP);

  sampling.max_tokens = 2;
  ok(weir_chat(model, hello, &sampling, &stream));
  reply = drain(stream);
  EXPECT(reply.end.ending == WEIR_ENDING_LENGTH && reply.end.cached_tokens == reply.end.prompt_tokens - 1);

  ok(weir_chat(model,
               "{\"messages\": [{\"role\": \"user\", \"content\": \"\\u0001\"}],"
               " \"tools\": [{\"type\": \"function\", \"function\": {\"name\": \"read\"}}]}",
               NULL, &stream));
  reply = drain(stream);
  EXPECT(strcmp(reply.texts[WEIR_EVENT_CALL_BEGIN], "read") == 0 && reply.counts[WEIR_EVENT_CALL_END] == 1);
  EXPECT(strstr(reply.texts[WEIR_EVENT_CALL_ARGUMENTS], "\"007\"") != NULL);

  EXPECT(fails(weir_chat(model, "{", NULL, &stream), WEIR_ERROR_ARGUMENT, "JSON") && !stream);
  EXPECT(fails(weir_chat(model, "{\"seed\": 1}", NULL, &stream), WEIR_ERROR_ARGUMENT, "weir_sampling"));
  static const int32_t too_many[1025];
  EXPECT(fails(weir_complete(model, too_many, 1025, NULL, &stream), WEIR_ERROR_CONTEXT, "1024"));
}

static void* cancel(void* stream) {
  weir_stream_cancel(stream);
  return NULL;
}

/* It frees the model, which its streams outlive. */
static void test_cancelling(weir_model* model) {
  weir_sampling sampling = sampling_of(model);
  sampling.ignore_eos = sampling.logprobs = 1;
  weir_stream* streams[2];
  for (int index = 0; index < 2; ++index) ok(weir_complete(model, &(int32_t){97}, 1, &sampling, &streams[index]));
  weir_model_free(model);
  const weir_event* event = NULL;
  ok(weir_stream_next(streams[0], &event));
  EXPECT(event->kind == WEIR_EVENT_TOKEN && event->logprob < 0);
  weir_stream_free(streams[0]);

  pthread_t other;
  EXPECT(pthread_create(&other, NULL, cancel, streams[1]) == 0);
  do ok(weir_stream_next(streams[1], &event));
  while (event->kind != WEIR_EVENT_END);
  EXPECT(event->ending == WEIR_ENDING_CANCELLED);
  pthread_join(other, NULL);
  weir_stream_free(streams[1]);
}

static void print_tokens(weir_stream* stream) {
  const weir_event* event = NULL;
  for (ok(weir_stream_next(stream, &event)); event; ok(weir_stream_next(stream, &event)))
    if (event->kind == WEIR_EVENT_TOKEN) printf("%d ", event->token);
  weir_stream_free(stream);
}

static void print_greedy_tokens(weir_model* model) {
  weir_sampling sampling = sampling_of(model);
  sampling.temperature = 0;
  sampling.max_tokens = 4;
  weir_stream* stream = NULL;
  ok(weir_complete(model, (const int32_t[]){1, 0, 63, 127, 63}, 5, &sampling, &stream));
  weir_model_free(model);
  print_tokens(stream);
}

/* The rest of the sampling is the model's own. */
static void print_sampled_tokens(weir_model* model, const char* conversation) {
  weir_sampling sampling = sampling_of(model);
  sampling.seed = 7;
  sampling.temperature = 20;
  sampling.presence_penalty = 1;
  sampling.max_tokens = 40;
  weir_stream* stream = NULL;
  ok(weir_chat(model, conversation, &sampling, &stream));
  weir_model_free(model);
  print_tokens(stream);
}

static void print_vector(weir_model* model, const char* text) {
  const size_t width = (size_t)weir_model_get_facts(model)->dimensions;
  float* vectors = malloc(2 * width * sizeof *vectors);
  ok(weir_embed(model, (const char* const[]){"a duck", text}, NULL, 2, 0, vectors));
  for (size_t index = 0; index < width; ++index) printf("%f%c", vectors[width + index], index + 1 < width ? ' ' : '\n');
  ok(weir_embed(model, (const char* const[]){"a duck and more"}, &(size_t){6}, 1, 0, vectors + width));
  EXPECT(memcmp(vectors, vectors + width, width * sizeof *vectors) == 0);

  static char too_long[4096];
  for (size_t index = 0; index + 1 < sizeof too_long; ++index) too_long[index] = index % 2 ? ' ' : 'a';
  const char* const texts[] = {too_long};
  EXPECT(fails(weir_embed(model, texts, NULL, 1, 0, vectors), WEIR_ERROR_CONTEXT, "tokens"));
  ok(weir_embed(model, texts, NULL, 1, WEIR_EMBED_TRUNCATE, vectors));
  EXPECT(fails(weir_embed(model, texts, NULL, 1, WEIR_EMBED_TRUNCATE, NULL), WEIR_ERROR_ARGUMENT, "NULL"));
  EXPECT(
      fails(weir_embed(model, (const char* const[]){NULL}, &(size_t){1}, 1, 0, vectors), WEIR_ERROR_ARGUMENT, "NULL"));
  EXPECT(fails(weir_embed(model, (const char* const[]){"\xff"}, NULL, 1, 0, vectors), WEIR_ERROR_ARGUMENT, "UTF-8"));
  weir_stream* stream = NULL;
  EXPECT(fails(weir_complete(model, &(int32_t){1}, 1, NULL, &stream), WEIR_ERROR_ARGUMENT, "embedding"));
  free(vectors);
  weir_model_free(model);
}

static void print_score(weir_model* model, const char* query, const char* text) {
  float score = 0;
  ok(weir_rerank(model, query, &text, NULL, 1, 0, &score));
  printf("%f\n", score);
  EXPECT(fails(weir_rerank(model, query, NULL, NULL, 1, 0, &score), WEIR_ERROR_ARGUMENT, "NULL"));
  EXPECT(fails(weir_embed(model, &text, NULL, 1, 0, &score), WEIR_ERROR_ARGUMENT, "rerank"));
  weir_model_free(model);
}

int main(int count, char** arguments) {
  if (count == 3) {
    print_sampled_tokens(load(arguments[1], 512), arguments[2]);
    return 0;
  }
  if (count == 6) {
    print_vector(load(arguments[1], 0), arguments[2]);
    print_score(load(arguments[3], 0), arguments[4], arguments[5]);
    return 0;
  }
  EXPECT(count == 4);
  test_loading(arguments[1]);
  weir_model* tiny = load(arguments[1], 1 << 18);
  test_tokens_and_scores(tiny);
  test_cancelling(tiny);
  weir_model* agent = load(arguments[2], 1024);
  test_chat(agent);
  weir_model_free(agent);
  print_greedy_tokens(load(arguments[3], 64));
  return 0;
}
