#include "service/http/encoding.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "base/status.h"

namespace contextd {
namespace {

enum class Step : uint8_t { kMore, kDone, kDamaged };

// `step` fills what it can of a piece, and shrinks that to what it wrote.
absl::StatusOr<std::string> Gather(size_t most, absl::FunctionRef<Step(std::string& piece)> step) {
  constexpr size_t kPiece = 64 << 10;
  std::string whole;
  std::string piece;
  for (Step last = Step::kMore; last == Step::kMore;) {
    piece.resize(kPiece);
    last = step(piece);
    if (last == Step::kDamaged) return Invalid("the compressed body is damaged or cut off");
    if (whole.size() + piece.size() > most)
      return absl::OutOfRangeError(absl::StrCat("the body is over ", most >> 20, " MB once decompressed"));
    whole += piece;
  }
  return whole;
}

absl::StatusOr<std::string> Inflate(absl::string_view body, size_t most) {
  constexpr int kEitherHeader = 32;
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(body.data()), .avail_in = static_cast<uInt>(body.size())};
  if (inflateInit2(&stream, MAX_WBITS + kEitherHeader) != Z_OK) return absl::InternalError("cannot start zlib");
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  return Gather(most, [&](std::string& piece) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    piece.erase(piece.size() - stream.avail_out);
    return result == Z_OK ? Step::kMore : result == Z_STREAM_END ? Step::kDone : Step::kDamaged;
  });
}

absl::StatusOr<std::string> Unzstd(absl::string_view body, size_t most) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  ZSTD_inBuffer input{body.data(), body.size(), 0};
  return Gather(most, [&](std::string& piece) {
    ZSTD_outBuffer output{piece.data(), piece.size(), 0};
    const size_t left = ZSTD_decompressStream(context.get(), &output, &input);
    piece.resize(output.pos);
    if (input.pos == input.size && left == 0) return Step::kDone;
    return ZSTD_isError(left) != 0 || (input.pos == input.size && output.pos == 0) ? Step::kDamaged : Step::kMore;
  });
}

}  // namespace

absl::StatusOr<std::string> Decode(absl::string_view body, absl::string_view encoding, size_t most) {
  const std::string name = absl::AsciiStrToLower(encoding);
  if (name.empty() || name == "identity") return std::string(body);
  if (name == "gzip" || name == "deflate") return Inflate(body, most);
  if (name == "zstd") return Unzstd(body, most);
  return absl::UnimplementedError("Content-Encoding must be gzip, deflate or zstd");
}

}  // namespace contextd
