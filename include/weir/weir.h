/* weir's C API.
 *
 * - A function that can fail returns NULL for success, or an error, which the caller frees.
 * - Text is UTF-8. A string without a length ends in a zero, and NULL stands for an empty or default one.
 * - Structs only ever grow at their end. Those that the caller allocates start with `size`, which the caller sets to
 *   their sizeof. Enumerations may gain values.
 * - Any number of threads may use a model at once, and their requests are batched. One thread at a time uses a stream,
 *   but any may cancel it. */
#ifndef WEIR_WEIR_H
#define WEIR_WEIR_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Such as "0.1.0". */
const char* weir_version(void);

typedef struct weir_error weir_error;

typedef enum weir_error_kind {
  WEIR_ERROR_INTERNAL = 1,
  WEIR_ERROR_ARGUMENT = 2,
  WEIR_ERROR_LOAD = 3,    /* a model, tokenizer or template cannot be used */
  WEIR_ERROR_CONTEXT = 4, /* the prompt is longer than the context */
  WEIR_ERROR_MEMORY = 5,
  WEIR_ERROR_BUSY = 6 /* the queue is full, or a GPU was lost and is being reloaded; try again */
} weir_error_kind;

weir_error_kind weir_error_get_kind(const weir_error* error);
/* One line, which lives as long as the error. */
const char* weir_error_get_message(const weir_error* error);
/* This and the other functions that free take NULL too. */
void weir_error_free(weir_error* error);

/* Sends every line of the log to `receive`, on any thread but one line at a time. It must not call weir. Without one,
 * warnings go to standard error. */
void weir_set_log(void (*receive)(void* context, int is_warning, const char* line), void* context);

typedef struct weir_model weir_model;

/* Zero or NULL is each field's default, and the comments name the flags that they stand for. */
typedef struct weir_options {
  size_t size;
  const char* device;             /* --device */
  const char* weights;            /* --weights */
  const char* cache_type_keys;    /* -ctk */
  const char* cache_type_values;  /* -ctv */
  const char* cache_folder;       /* --cache-dir */
  const char* chat_template_file; /* --chat-template-file */
  const char* draft_type;         /* --spec-type */
  const char* draft_head;         /* --mtp-head */
  int32_t context;                /* -c */
  int32_t threads;                /* -t */
  int32_t parallel;               /* -np */
  int32_t cache_mebibytes;        /* --cache-ram; negative keeps no snapshots */
  const char* lora;               /* --lora, with one adapter */
  const char* mmproj;             /* --mmproj */
  int32_t no_mmproj;              /* --no-mmproj */
  int32_t image_min_tokens;       /* --image-min-tokens */
  int32_t image_max_tokens;       /* --image-max-tokens */
} weir_options;

/* `name` is a file, a folder, a hub name or one of Ollama's, as for -m. `options` may be NULL. */
weir_error* weir_model_load(const char* name, const weir_options* options, weir_model** model);
/* Its streams go on, and its memory is released with the last of them. */
void weir_model_free(weir_model* model);

typedef struct weir_facts {
  const char* architecture;
  const char* device; /* for people */
  int32_t vocabulary;
  int32_t context; /* the most tokens of a prompt and its reply */
  int32_t takes_images;
  int32_t takes_audio;
  int32_t dimensions; /* of an embedding model's vectors, and 0 for any other */
} weir_facts;

/* They live as long as the model. */
const weir_facts* weir_model_get_facts(const weir_model* model);

enum {
  WEIR_TOKENIZE_PROMPT = 1,    /* the text starts a sequence: Gemma gets exactly one <bos> */
  WEIR_TOKENIZE_PLAIN_TEXT = 2 /* nothing in the text becomes a control token */
};

/* Free `*tokens` and `*text` with weir_free(). The text also ends in a zero. */
weir_error* weir_tokenize(const weir_model* model, const char* text, size_t length, uint32_t flags, int32_t** tokens,
                          size_t* count);
weir_error* weir_detokenize(const weir_model* model, const int32_t* tokens, size_t count, char** text, size_t* length);
void weir_free(void* memory);

/* Writes count - 1 log-probabilities: that of each token but the first, after those before it. */
weir_error* weir_score(weir_model* model, const int32_t* tokens, size_t count, float* logprobs);

enum {
  WEIR_EMBED_TRUNCATE = 1 /* a text that is too long loses its end, and is no error */
};

/* These two take an embedding model, and the second also a reranker; no other function runs those. `lengths` has the
 * bytes of each text, or is NULL for texts that end in a zero.
 *
 * Writes count * dimensions values: a vector of length 1 for each text. */
weir_error* weir_embed(weir_model* model, const char* const* texts, const size_t* lengths, size_t count, uint32_t flags,
                       float* vectors);
/* Writes a score for each text. The higher it is, the better the text fits the query. */
weir_error* weir_rerank(weir_model* model, const char* query, const char* const* texts, const size_t* lengths,
                        size_t count, uint32_t flags, float* scores);

typedef struct weir_sampling {
  size_t size;
  int64_t seed;             /* -1 is random */
  const char* const* stops; /* strings that end the reply, up to a NULL */
  int32_t max_tokens;       /* -1 is no limit */
  int32_t ignore_eos;
  float temperature; /* 0 takes the likeliest token */
  int32_t top_k;
  float top_p;
  float min_p;
  float repetition_penalty;
  float presence_penalty;
  float frequency_penalty;
  int32_t logprobs; /* whether WEIR_EVENT_TOKEN has its log-probability */
} weir_sampling;

/* Fills in the model's defaults, all but `size`. */
weir_error* weir_model_get_sampling(const weir_model* model, weir_sampling* sampling);

typedef struct weir_stream weir_stream;

/* Both return before the model has run, and keep none of their arguments. `sampling` may be NULL. */
weir_error* weir_complete(weir_model* model, const int32_t* tokens, size_t count, const weir_sampling* sampling,
                          weir_stream** stream);
/* `conversation` is a JSON object with the fields of Chat Completions that are not about sampling: messages, tools,
 * tool_choice, response_format, enable_thinking and so on. Images and audio are parts of messages, in base64. */
weir_error* weir_chat(weir_model* model, const char* conversation, const weir_sampling* sampling, weir_stream** stream);

typedef enum weir_event_kind {
  WEIR_EVENT_TOKEN = 1, /* its text follows, as soon as that is known to be no marker and whole characters */
  WEIR_EVENT_TEXT = 2,
  WEIR_EVENT_THOUGHT = 3,
  WEIR_EVENT_CALL_BEGIN = 4,     /* the text is the tool's name */
  WEIR_EVENT_CALL_ARGUMENTS = 5, /* a piece of them */
  WEIR_EVENT_CALL_END = 6,       /* they now add up to a JSON object; a call that is cut off has no end */
  WEIR_EVENT_END = 7
} weir_event_kind;

typedef enum weir_ending { WEIR_ENDING_STOP = 1, WEIR_ENDING_LENGTH = 2, WEIR_ENDING_CANCELLED = 3 } weir_ending;

typedef struct weir_event {
  const char* text; /* never NULL; it ends in a zero, and may hold others */
  size_t length;
  weir_event_kind kind;
  int32_t token; /* these two are of WEIR_EVENT_TOKEN */
  float logprob;
  weir_ending ending; /* the rest are of WEIR_EVENT_END */
  int32_t prompt_tokens;
  int32_t cached_tokens;
  int32_t generated_tokens;
} weir_event;

/* Waits for the next event, which lives until the next call. After WEIR_EVENT_END or an error, `*event` is NULL. Skip
 * kinds that you do not know. */
weir_error* weir_stream_next(weir_stream* stream, const weir_event** event);
/* The stream then delivers what was generated, and ends. */
void weir_stream_cancel(weir_stream* stream);
/* Cancels it too. */
void weir_stream_free(weir_stream* stream);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
