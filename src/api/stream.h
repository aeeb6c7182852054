#pragma once

#include <weir/weir.h>

#include <deque>
#include <memory>
#include <stop_token>
#include <string>

#include "serving/catalog/loaded_model.h"
#include "serving/generation.h"

// One task's events, in the shape of the C API.
struct weir_stream {
  weir_stream(std::shared_ptr<const weir::LoadedModel> model, weir::Task task);

  // Null at the end.
  const weir_event* next();
  void cancel() { cancel_.request_stop(); }

 private:
  struct Queued {
    weir_event event;
    std::string text;
  };

  void enqueue(weir::GenerationEvent event);

  std::shared_ptr<const weir::LoadedModel> model_;
  std::stop_source cancel_;
  weir::Generation generation_;
  std::deque<Queued> queued_;
  Queued current_{};
};
