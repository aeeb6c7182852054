#include "protocols/fields/media_fields.h"

#include <nlohmann/json.hpp>

#include "protocols/api_error.h"
#include "serving/media/media_parts.h"

namespace weir {
namespace {

ImageDetail read_detail(const Field& detail) {
  if (!detail || detail.is("auto")) return ImageDetail::usual;
  if (detail.is("low")) return ImageDetail::low;
  if (!detail.is("high") && !detail.is("original")) detail.refuse(R"("auto", "low", "high" or "original")");
  return ImageDetail::high;
}

}  // namespace

std::optional<Json> read_media_part(const Field& part, std::vector<MediaFile>& files) {
  if (!part || !part.json().is_object()) return std::nullopt;
  const Field type = part["type"];
  if (type.is("video") || type.is("video_url") || type.is("input_video"))
    throw ApiError(400, fmt::format("{}: video is not supported; send some of its frames as images", part.path()),
                   "unsupported_parameter", part.path());
  const bool is_image = type.is("image") || type.is("image_url") || type.is("input_image");
  if (!is_image && !type.is("audio") && !type.is("audio_url") && !type.is("input_audio")) return std::nullopt;

  // It is a string, or an object around one.
  const Field holder = is_image ? part.first_of({"image_url", "source", "image", "url"})
                                : part.first_of({"input_audio", "audio_url", "audio", "url"});
  const Field owner = holder.is_string() || !holder ? part : holder;
  if (const Field id = owner["file_id"]) id.refuse_as_unsupported();
  const Field source = holder.is_string() ? holder : owner.first_of({"url", "data"});
  files.push_back({.kind = is_image ? MediaKind::image : MediaKind::audio,
                   .name = part.path(),
                   .encoding = source.path().ends_with(".data") ? MediaEncoding::base64 : MediaEncoding::url,
                   .source = source ? std::string_view(source.string()) : std::string_view(),
                   .detail = read_detail(owner["detail"])});
  return media_part(files.back().kind, files.size() - 1);
}

}  // namespace weir
