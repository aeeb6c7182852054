#include "protocols/routes.h"

namespace weir {

// Each has a folder here.
extern const Protocol kOpenAi, kAnthropic, kLlamaCpp, kOllama;

namespace {
constexpr const Protocol* kProtocols[]{&kOpenAi, &kAnthropic, &kLlamaCpp, &kOllama};
}

const Route& find_route(std::string_view path) {
  for (const Protocol* protocol : kProtocols) {
    for (const Route& route : protocol->routes)
      if (route.path.ends_with('/') ? path.starts_with(route.path) : path == route.path) return route;
  }
  throw ApiError(404, fmt::format("there is no route {}", path), "not_found");
}

void serve_route(const Route& route, const CatalogCall& call) {
  if (const auto* serve = std::get_if<void (*)(const CatalogCall&)>(&route.serve)) return (*serve)(call);
  const Lease model = call.acquire();
  std::get<void (*)(const Call&)>(route.serve)({call, model->generator()});
}

Json describe_error(std::string_view path, const ApiError& error) {
  for (const Protocol* protocol : kProtocols)
    if (protocol->describe_error != nullptr && path.starts_with(protocol->prefix))
      return protocol->describe_error(error);
  return error.for_openai();
}

}  // namespace weir
