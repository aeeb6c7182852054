// A protocol is a folder here, and a line in routes.cpp. Its routes turn JSON into tasks, and events into JSON.
#pragma once

#include <chrono>
#include <span>
#include <string_view>
#include <variant>

#include "protocols/api_error.h"
#include "protocols/channel.h"
#include "protocols/fields/fields.h"
#include "protocols/responding/long_json.h"
#include "serving/catalog/catalog.h"

namespace weir {

// A request that has no model yet.
struct CatalogCall {
  Channel& channel;
  std::string_view path;
  Field body;
  Catalog& catalog;
  std::string model_name;                   // from the body or the query, or empty
  std::chrono::milliseconds ping_interval;  // the longest silence in a stream
  CacheScope scope;                         // the caller's. A route shows nothing of a request with another.
  std::string_view upload;                  // the `file` of a form

  Lease acquire(std::optional<Stay> stay = {}) const { return catalog.acquire(model_name, channel.abandoned(), stay); }

  void respond(const Json& value) const {
    channel.respond_in_pieces([&](const TextSink& sink) { sink(to_wire(value)); });
  }
  void respond(const Json& value, LongJson& arrays) const {
    channel.respond_in_pieces([&](const TextSink& sink) { arrays.write(value, sink); });
  }
};

// One for a model that generates.
struct Call : CatalogCall {
  const ServedModel& model;
};

enum class BodyKind { json, form };

struct Route {
  std::string_view method;
  std::string_view path;  // one that ends in a slash stands for all below it
  // It answers through the channel, or throws.
  std::variant<void (*)(const Call&), void (*)(const CatalogCall&)> serve;
  BodyKind body = BodyKind::json;
  bool changes_files = false;
};

struct Protocol {
  std::span<const Route> routes;
  // If its errors have another shape than OpenAI's: on the paths that start like this.
  std::string_view prefix;
  Json (*describe_error)(const ApiError&) = nullptr;
};

// Throws ApiError.
const Route& find_route(std::string_view path);
// Loads the model first, if the route needs one.
void serve_route(const Route& route, const CatalogCall& call);
Json describe_error(std::string_view path, const ApiError& error);

}  // namespace weir
