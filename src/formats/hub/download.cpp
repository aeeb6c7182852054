#include "formats/hub/download.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <memory>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/mapped_file.h"

namespace weir {
namespace {

constexpr int kMostAttempts = 5;

std::string hash_of_file(const std::filesystem::path& path, bool as_git_object) {
  constexpr size_t kStep = 16 << 20;
  const MappedFile file(path);
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const auto check = [&](int result) {
    if (result != 1) throw Error("{}: OpenSSL cannot hash it", path.string());
  };
  check(context ? EVP_DigestInit(context.get(), as_git_object ? EVP_sha1() : EVP_sha256()) : 0);
  if (as_git_object) {
    const std::string header = fmt::format("blob {}", file.bytes().size());
    check(EVP_DigestUpdate(context.get(), header.c_str(), header.size() + 1));
  }
  for (size_t at = 0; at < file.bytes().size(); at += kStep) {
    const auto piece = file.bytes().subspan(at, std::min(kStep, file.bytes().size() - at));
    check(EVP_DigestUpdate(context.get(), piece.data(), piece.size()));
    release_mapped_pages(piece);
  }
  std::vector<unsigned char> digest(EVP_MD_CTX_get_size(context.get()));
  check(EVP_DigestFinal(context.get(), digest.data(), nullptr));
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

class Download {
 public:
  Download(const std::string& repository, const Listing& listing, const std::string& name, std::filesystem::path part,
           const HubOptions& options)
      : repository_(repository),
        name_(name),
        file_(listing.files.at(name)),
        part_(std::move(part)),
        options_(options),
        request_(hub_request(fmt::format("/{}/resolve/{}/{}", repository, listing.commit, escape_url_path(name)),
                             options)) {}

  void run() {
    open(std::ios::app);
    done_ = std::filesystem::file_size(part_);
    const bool resumed = done_ > 0;
    if (complete_and_verify()) return;
    if (resumed) {
      logger().warn("{}: the part of {} from an earlier download is damaged; starting again", repository_, name_);
      open(std::ios::trunc);
      if (complete_and_verify()) return;
    }
    std::filesystem::remove(part_);
    throw LoadError("{}: {} does not have the hash that the hub lists; it was discarded", repository_, name_);
  }

 private:
  void open(std::ios::openmode mode) {
    stream_ = std::ofstream(part_, std::ios::binary | mode);
    check_stream();
    done_ = 0;
  }

  void check_stream() const {
    if (!stream_) throw LoadError("{}: {}", part_.string(), std::generic_category().message(errno));
  }

  void receive(long status, std::string_view piece) {
    // A server may ignore the range.
    if (status == 200 && std::exchange(request_.first_byte, 0) > 0) open(std::ios::trunc);
    if (piece.size() > file_.size - done_)
      throw LoadError("{}: {} is longer than the {} bytes that the hub lists", repository_, name_, file_.size);
    stream_.write(piece.data(), static_cast<std::streamsize>(piece.size())).flush();
    check_stream();
    done_ += piece.size();
    if (options_.progress) options_.progress({.file = name_, .done = done_, .total = file_.size});
  }

  bool complete_and_verify() {
    for (int attempt = 1; done_ < file_.size; ++attempt) {
      const uint64_t before = request_.first_byte = done_;
      const HttpOutcome outcome =
          http_get(request_, [&](long status, std::string_view piece) { receive(status, piece); });
      if (done_ == file_.size) break;
      if (done_ == 0 && !outcome.failure.empty()) throw not_served(repository_, outcome, options_);
      if (done_ <= before || attempt == kMostAttempts) {
        throw LoadError("{}: {} stopped at {} of {} bytes ({}); run again to resume", repository_, name_, done_,
                        file_.size, outcome.failure.empty() ? "the hub sent no more" : outcome.failure);
      }
    }
    return hash_of_file(part_, file_.hash.size() == kSha1Digits) == file_.hash;
  }

  const std::string& repository_;
  const std::string& name_;
  const RemoteFile& file_;
  const std::filesystem::path part_;
  const HubOptions& options_;
  HttpRequest request_;
  std::ofstream stream_;
  uint64_t done_ = 0;
};

}  // namespace

void download_blob(const std::string& repository, const Listing& listing, const std::string& name,
                   const std::filesystem::path& blob, const HubOptions& options) {
  const std::filesystem::path part = blob.string() + ".incomplete";
  Download(repository, listing, name, part, options).run();
  std::filesystem::rename(part, blob);
}

}  // namespace weir
