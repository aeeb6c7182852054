/* chat MODEL: asks one question, and streams the answer.
 *
 *   cc chat.c -o chat $(pkg-config --cflags --libs weir) */
#include <stdio.h>
#include <stdlib.h>
#include <weir/weir.h>

static void check(weir_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", weir_error_get_message(error));
  weir_error_free(error);
  exit(1);
}

int main(int count, char** arguments) {
  const weir_options options = {.size = sizeof options, .context = 4096};
  weir_model* model = NULL;
  check(weir_model_load(count == 2 ? arguments[1] : NULL, &options, &model));

  weir_sampling sampling = {.size = sizeof sampling};
  check(weir_model_get_sampling(model, &sampling));
  sampling.max_tokens = 200;

  weir_stream* stream = NULL;
  check(weir_chat(model, "{\"messages\": [{\"role\": \"user\", \"content\": \"Why is the sky blue?\"}]}", &sampling,
                  &stream));
  const weir_event* event = NULL;
  for (check(weir_stream_next(stream, &event)); event != NULL; check(weir_stream_next(stream, &event))) {
    if (event->kind == WEIR_EVENT_TEXT) fwrite(event->text, 1, event->length, stdout);
    fflush(stdout);
  }
  putchar('\n');
  weir_stream_free(stream);
  weir_model_free(model);
  return 0;
}
