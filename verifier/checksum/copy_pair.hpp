#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/postgres/connection/session.hpp"
#include "core/postgres/connection/transaction.hpp"
#include "verifier/checksum/checksum_chunks.hpp"
#include "verifier/checksum/row_hash.hpp"

namespace pgreshard {

// Indexes of the two copies.
inline constexpr std::size_t kOriginal = 0;
inline constexpr std::size_t kCopy = 1;

// A count of rows, and the sum of their hashes modulo 2^64. Unlike XOR, a sum sees duplicates.
struct Checksum {
  std::int64_t rows = 0;
  std::uint64_t sum = 0;
  bool operator==(const Checksum&) const = default;
};
using ChecksumPair = std::array<Checksum, 2>;

// A decimal number of any length, modulo 2^64.
std::uint64_t parse_sum_modulo_2_64(std::string_view decimal);

// A further condition on alias `t`, for the original's rows alone. May be empty.
using RowFilter = std::function<std::string(const ClassifiedTable&)>;

// One session to each of two copies of a scope, each in one snapshot for as long as this lives.
class CopyPair {
 public:
  CopyPair(const Scope& scope, Session& original, Session& copy, const std::string& snapshot,
           RowFilter original_rows = {});

  // Both servers work at once.
  std::array<Rows, 2> run_on_both(const std::function<std::string(std::size_t side)>& statement);
  Session& session(std::size_t side) { return *sessions_.at(side); }

  std::vector<ChecksumPair> checksums(const ChunkBatch& batch);

  // SQL about the row called `t`.
  [[nodiscard]] std::string from(const ChecksumChunk& chunk,
                                 std::size_t side) const;  // FROM and WHERE
  [[nodiscard]] std::string build_whole_row_hash(const Table& table) const;
  [[nodiscard]] std::string build_identity_hash(const Table& table) const;

  [[nodiscard]] const Scope& scope() const { return scope_; }
  [[nodiscard]] TextForm text_form() const { return text_form_; }

 private:
  const Scope& scope_;
  std::array<Session*, 2> sessions_;
  Transaction original_transaction_;
  Transaction copy_transaction_;
  RowFilter original_rows_;
  TextForm text_form_ = TextForm::stored;
};

}  // namespace pgreshard
