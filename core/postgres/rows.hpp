#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/key_set.hpp"

struct pg_result;

namespace pgreshard {

// One row of a result. Valid for as long as its Rows.
class Row {
 public:
  Row(const pg_result* result, int row) : result_(result), row_(row) {}

  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::string_view view(int column) const;  // empty for NULL
  [[nodiscard]] std::string text(int column) const { return std::string(view(column)); }
  [[nodiscard]] std::optional<std::string> optional(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;  // 0 for NULL
  [[nodiscard]] double real(int column) const;           // 0 for NULL
  [[nodiscard]] bool boolean(int column) const { return view(column) == "t"; }
  [[nodiscard]] Key values() const;

  // A row is its own iterator.
  const Row& operator*() const { return *this; }
  Row& operator++() {
    ++row_;
    return *this;
  }
  bool operator==(const Row&) const = default;

 private:
  const pg_result* result_;
  int row_;
};

// The result of a statement. To read an array or a nested value, select it as JSON.
class Rows {
 public:
  Rows() = default;
  explicit Rows(pg_result* result);  // takes ownership

  [[nodiscard]] int size() const;
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] std::int64_t affected() const;
  [[nodiscard]] Row front() const;  // throws if there is no row
  [[nodiscard]] Row begin() const { return {result_.get(), 0}; }
  [[nodiscard]] Row end() const { return {result_.get(), size()}; }
  [[nodiscard]] Keys values() const;
  [[nodiscard]] const pg_result* raw() const { return result_.get(); }

 private:
  std::shared_ptr<pg_result> result_;
};

}  // namespace pgreshard
