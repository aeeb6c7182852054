// An input is a list of edits to a sound folder. Most keep a file's checksum right, to reach what lies behind it.
#include <algorithm>
#include <fstream>

#include "base/error.h"
#include "compute/cpu/cpu_backend.h"
#include "fuzz/targets.h"
#include "state/disk_store.h"

namespace weir::fuzz {
namespace {

// The bytes are the file, the kind of edit, the place, and what to write there.
void edit_file(const StateFiles& files, const std::vector<StateFile>& listed, std::string_view edit) {
  const auto number = [&](int index) { return static_cast<unsigned char>(edit[index]); };
  const StateFile& file = listed[number(0) % listed.size()];
  const std::string_view bytes = edit.substr(3);
  if (number(1) % 8 == 0) return files.remove(file);
  if (number(1) % 8 == 1) {
    const auto path = files.folder() / (file.key.hex() + (file.kind == StateFile::Kind::part ? ".part" : ".snapshot"));
    std::fstream(path).seekp(number(2)) << bytes;
    return;
  }
  std::vector<std::byte> payload;
  try {
    files.read(file, SIZE_MAX, payload);
  } catch (const Error&) {
    return;
  }
  payload.resize(std::max(number(1) % 8 == 2 ? 0 : payload.size(), number(2) + bytes.size()));
  std::copy_n(reinterpret_cast<const std::byte*>(bytes.data()), bytes.size(), payload.begin() + number(2));
  files.write(file, payload);
}

}  // namespace

void disk_cache(std::string_view input) {
  static const std::unique_ptr<Backend> backend = make_cpu_backend(1);
  StateSpec spec;
  spec.add_attention({1, 32, {CacheType::turbo2, CacheType::turbo2}}, 0);
  spec.add_history(1, 4);
  StatePool pool(*backend, spec, 1 << 20);
  const DiskOptions options{.folder = "cache", .limit_bytes = 40 << 10};
  const std::vector<RowKey> tokens(100, 7);
  const auto save = [&](DiskStore& store, int length) {
    store.save({}, {tokens.begin(), tokens.begin() + length},
               pool.rebuild(length, {}, [](size_t /*part*/, Buffer& buffer) { backend->clear(buffer); }));
    store.wait_until_written();
  };

  remove_all(options.folder);
  {
    DiskStore store(*backend, pool, options, [] {});
    for (const int length : {40, 70}) save(store, length);
  }
  {
    const StateFiles files(options.folder);
    std::vector<StateFile> listed = files.list();
    std::sort(listed.begin(), listed.end(),
              [](const auto& first, const auto& second) { return first.key < second.key; });
    while (!input.empty())
      if (const std::string_view edit = take_part(input); edit.size() >= 3) edit_file(files, listed, edit);
  }
  DiskStore store(*backend, pool, options, [] {});
  for (int length = store.longest({}, tokens); length > 0;
       length = store.longest({}, std::span(tokens).first(length - 1))) {
    const std::optional<Sequence> restored = store.restore({}, std::span(tokens).first(length), {});
    require(!restored || restored->length() == length, "a snapshot has the length that was asked for");
  }
  save(store, 100);
}

}  // namespace weir::fuzz
