#include "base/base64.h"

#include <openssl/evp.h>

#include <algorithm>
#include <memory>

#include "base/arithmetic.h"
#include "base/error.h"

namespace weir {

std::string encode_base64(std::string_view bytes) {
  std::string text(4 * divide_up<size_t>(bytes.size(), 3), '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::string decode_base64(std::string_view text) {
  constexpr size_t kPieceBytes = 1 << 16;
  const std::unique_ptr<EVP_ENCODE_CTX, decltype(&EVP_ENCODE_CTX_free)> context(EVP_ENCODE_CTX_new(),
                                                                                EVP_ENCODE_CTX_free);
  if (!context) throw std::bad_alloc();
  EVP_DecodeInit(context.get());
  std::string bytes(text.size() / 4 * 3 + 6, '\0');
  size_t size = 0;
  const auto decode = [&](std::string piece) {
    std::replace(piece.begin(), piece.end(), '-', '+');
    std::replace(piece.begin(), piece.end(), '_', '/');
    int count = 0;
    if (EVP_DecodeUpdate(context.get(), reinterpret_cast<unsigned char*>(&bytes[size]), &count,
                         reinterpret_cast<const unsigned char*>(piece.data()), static_cast<int>(piece.size())) < 0)
      throw RequestError("the data is not base64");
    size += count;
  };
  for (size_t done = 0; done < text.size(); done += kPieceBytes) decode(std::string(text.substr(done, kPieceBytes)));
  if (const int left = EVP_ENCODE_CTX_num(context.get()) % 4; left > 0) decode(std::string(4 - left, '='));
  bytes.resize(size);
  return bytes;
}

}  // namespace weir
