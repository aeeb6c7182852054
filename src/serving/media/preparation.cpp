#include "serving/media/preparation.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "base/cancellation.h"
#include "media/sound/sound_file.h"
#include "media/sound/splitting.h"

namespace weir {
namespace {

template <typename Work>
void blaming(const std::string& name, const Work& work) try {
  throw_if_cancelled();
  work();
} catch (const RequestError& error) {
  throw RequestError("{}: {}", name, error.what());
}

// xxHash alone would let someone make a file that passes for another.
Digest with_file(const Digest& digest, std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> hash{};
  SHA256(unsigned_bytes(bytes), bytes.size(), hash.data());
  return digest.then(std::span(hash));
}

ImageBudget budget_for(const ImageBudgets& budgets, ImageDetail detail) {
  if (detail == ImageDetail::usual) return budgets.usual;
  return {budgets.usual.least, detail == ImageDetail::low ? budgets.low : budgets.high};
}

}  // namespace

MediaPreparation::MediaPreparation(const ServedModel& model, const CacheScope& scope,
                                   const std::vector<MediaFile>& files)
    : model_(model) {
  for (const MediaFile& file : files)
    blaming(file.name, [&] { inspect(file, scope, items_.emplace_back(Item{file.kind, file.name})); });
}

void MediaPreparation::inspect(const MediaFile& file, const CacheScope& scope, Item& item) {
  item.bytes = read_media_bytes(file, model_.media_domains);
  bytes_ += item.bytes.size();
  if (bytes_ > kMostMediaBytes)
    throw RequestError("the request's files are over the limit of {} bytes", kMostMediaBytes);

  const Towers& towers = model_.engine.towers();
  MediaLayout layout;
  if (file.kind == MediaKind::image) {
    const ImageSize size = ImageFile(item.bytes).size();
    pixels_ += size.pixels();
    if (pixels_ > kMostPixelsInAll)
      throw RequestError("the request's images are over the limit of {} pixels", kMostPixelsInAll);
    item.fitted = towers.vision->fit(size, budget_for(model_.engine.facts().image_budgets, file.detail));
    layout = towers.vision->layout(item.fitted);
  } else {
    layout = towers.audio->layout({static_cast<size_t>(SoundFile(item.bytes).seconds() * kSampleRate)});
  }
  item.digest = with_file(model_.engine.media_identity(), item.bytes).then(item.fitted.width).then(item.fitted.height);
  // The time that a file takes would tell whether someone else has sent it.
  item.key = item.digest.then(scope.key.hex()).then(scope.salt.hex());
  item.media = model_.media_store.find(item.key);
  item.is_ready = item.media != nullptr;
  if (item.is_ready) return std::string().swap(item.bytes);
  item.media = lay_out(item, layout);
}

std::shared_ptr<PreparedMedia> MediaPreparation::lay_out(const Item& item, const MediaLayout& layout) const {
  const Tokenizer& tokenizer = model_.engine.tokenizer();
  auto media = std::make_shared<PreparedMedia>();
  media->marker = tokenizer.encode(model_.engine.towers().of(item.kind)->marker).front();
  media->after = tokenizer.encode(layout.after);
  for (const MediaPiece& piece : layout.pieces) {
    const MediaSpan span{.count = piece.rows,
                         .digest = item.digest.then(std::ssize(media->pieces)),
                         .sees_itself = piece.sees_itself,
                         .columns = piece.columns};
    media->pieces.push_back({tokenizer.encode(piece.before), span});
  }
  return media;
}

size_t MediaPreparation::count_added_rows() const {
  size_t rows = 0;
  for (const Item& item : items_) rows += item.media->count_rows() - 1;
  return rows;
}

void MediaPreparation::decode(Item& item) const {
  const Towers& towers = model_.engine.towers();
  std::vector<MediaInput> inputs;
  std::vector<size_t> lengths;
  if (item.kind == MediaKind::image) {
    for (Image& image : towers.vision->prepare(ImageFile(item.bytes), item.fitted))
      inputs.push_back({std::move(image)});
  } else {
    const std::vector<float> samples = SoundFile(item.bytes).decode();
    for (const std::span<const float> piece : split_sound(samples, AudioTower::kLongestPiece)) {
      inputs.push_back({.samples = {piece.begin(), piece.end()}});
      lengths.push_back(piece.size());
    }
  }
  const std::shared_ptr<PreparedMedia> media =
      lay_out(item, item.kind == MediaKind::image ? towers.vision->layout(item.fitted) : towers.audio->layout(lengths));
  size_t bytes = 0;
  for (size_t index = 0; index < inputs.size(); ++index) {
    PreparedMedia::Piece& piece = media->pieces.at(index);
    piece.samples = inputs[index].samples.size();
    bytes += std::max({inputs[index].image.bytes.size(), sizeof(float) * piece.samples,
                       sizeof(float) * piece.span.count * model_.engine.facts().width});
    piece.span.content = std::make_shared<MediaContent>(MediaContent{std::move(inputs[index])});
  }
  item.media = model_.media_store.keep(item.key, media, bytes);
}

MediaList MediaPreparation::finish(bool decodes_images) && {
  MediaList list;
  for (Item& item : items_) {
    if (!item.is_ready && (decodes_images || item.kind == MediaKind::audio)) blaming(item.name, [&] { decode(item); });
    std::string().swap(item.bytes);
    list.push_back(item.media);
  }
  return list;
}

}  // namespace weir
