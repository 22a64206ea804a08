#pragma once

#include <boost/crc.hpp>
#include <cstdint>
#include <string_view>

namespace pgreshard {

// The same in every release and on every host, so it can be part of a stored name.
inline std::uint64_t compute_crc64(std::string_view text) {
  constexpr std::uint64_t kEcmaPolynomial = 0x42F0E1EBA9EA3693;
  return boost::crc<64, kEcmaPolynomial, 0, 0, false, false>(text.data(), text.size());
}

}  // namespace pgreshard
