// A protocol is a folder here, and a line in routes.cpp. Its routes turn JSON into tasks, and events into JSON.
#pragma once

#include <chrono>
#include <span>
#include <string_view>

#include "protocols/api_error.h"
#include "protocols/channel.h"
#include "protocols/fields/fields.h"
#include "serving/catalog.h"

namespace weir {

struct Call {
  Channel& channel;
  std::string_view path;
  Field body;
  const Catalog& catalog;
  const ServedModel& model;                 // the one that the body names
  std::chrono::milliseconds ping_interval;  // the longest silence in a stream
  CacheScope scope;                         // the caller's. A route shows nothing of a request with another.
  std::string_view upload;                  // the `file` of a form

  void respond(const Json& value) const {
    channel.respond_in_pieces([&](const TextSink& sink) { sink(to_wire(value)); });
  }
};

enum class BodyKind { json, form };

struct Route {
  std::string_view method;
  std::string_view path;       // one that ends in a slash stands for all below it
  void (*serve)(const Call&);  // answers through the channel, or throws
  BodyKind body = BodyKind::json;
};

struct Protocol {
  std::span<const Route> routes;
  // If its errors have another shape than OpenAI's: on the paths that start like this.
  std::string_view prefix;
  Json (*describe_error)(const ApiError&) = nullptr;
};

// Throws ApiError.
const Route& find_route(std::string_view path);
Json describe_error(std::string_view path, const ApiError& error);

}  // namespace weir
