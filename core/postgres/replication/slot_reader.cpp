#include "core/postgres/replication/slot_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/postgres/connection/search_path.hpp"
#include "core/postgres/replication/pgoutput.hpp"
#include "core/postgres/replication/slot.hpp"
#include "core/postgres/replication/slot_frames.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// The server stores a query's whole output before it sends any.
constexpr std::uint64_t kBacklogWindow = 512 * kMegabyte;
constexpr std::size_t kMaxLookaheadMessages = 10'000;

}  // namespace

LiveSlotReader::LiveSlotReader(Endpoint source, SessionOptions options, std::string slot,
                               std::string publication)
    : source_(std::move(source)),
      options_(std::move(options)),
      slot_(std::move(slot)),
      publication_(std::move(publication)) {
  connect();
}

void LiveSlotReader::connect() {
  auto walsender = std::make_unique<Walsender>(source_, options_);
  const std::optional<Lsn> slot_position = walsender->read_confirmed_position(slot_);
  if (!slot_position || *slot_position > resume_position_.value_or(*slot_position)) {
    throw ConnectionLost(
        fmt::format("replication slot {} on {} was dropped or advanced by another process", slot_,
                    source_.name));
  }
  resume_position_ = resume_position_.value_or(*slot_position);
  walsender->start_streaming(slot_, publication_, *resume_position_);
  walsender->confirm(confirmed_);
  walsender_ = std::move(walsender);
  received_count_ = 0;
}

std::string_view LiveSlotReader::next() {
  if (const std::optional<std::string_view> message = read_next_until(deadline_)) {
    return *message;
  }
  throw TimedOut(fmt::format("replication slot {} on {} sent no message before the deadline", slot_,
                             source_.name));
}

std::optional<std::string_view> LiveSlotReader::read_next_until(Deadline until) {
  if (!lookahead_.empty()) {
    current_message_ = std::move(lookahead_.front());
    lookahead_.pop_front();
    is_lookahead_significant_ = !lookahead_.empty() && is_lookahead_significant_;
    return current_message_;
  }
  if (lookahead_error_) {
    std::rethrow_exception(lookahead_error_);
  }
  return receive_until(until);
}

bool LiveSlotReader::has_significant_message(
    const std::function<bool(std::string_view)>& is_significant) {
  while (!is_lookahead_significant_ && !lookahead_error_ &&
         lookahead_.size() < kMaxLookaheadMessages) {
    try {
      const std::optional<std::string_view> message = receive_until(Clock::now());
      if (!message) {
        return false;
      }
      is_lookahead_significant_ = is_significant(lookahead_.emplace_back(*message));
    } catch (const std::exception&) {
      lookahead_error_ = std::current_exception();
    }
  }
  return true;
}

std::optional<std::string_view> LiveSlotReader::receive_until(Deadline until) {
  while (true) {
    std::optional<std::string_view> message;
    try {
      message = walsender_->read_message(until);
    } catch (const ConnectionLost&) {
      if (!walsender_->has_missed_heartbeats()) {
        throw;
      }
      connect();
      continue;
    }
    if (!message || record_message(*message)) {
      return message;
    }
  }
}

bool LiveSlotReader::record_message(std::string_view message) {
  // A new connection repeats the descriptions of relations and types, so they are not counted.
  if (pgoutput::is_description(message)) {
    return true;
  }
  if (pgoutput::is_begin(message)) {
    if (!open_begin_.empty() && open_begin_ != message) {
      throw ConnectionLost(fmt::format("replication slot {} on {} resumed at another transaction",
                                       slot_, source_.name));
    }
    open_begin_ = message;
  } else if (received_count_ == 0) {
    return open_begin_.empty();  // a logical message outside any transaction
  }
  if (++received_count_ <= returned_count_) {
    return false;
  }
  ++returned_count_;
  if (pgoutput::is_commit(message)) {
    resume_position_ = std::get<pgoutput::Commit>(pgoutput::parse(message)).end;
    open_begin_.clear();
    returned_count_ = 0;
    received_count_ = 0;
  }
  return true;
}

void LiveSlotReader::confirm(Lsn position) {
  confirmed_ = position;
  walsender_->confirm(position);
}

BacklogSlotReader::BacklogSlotReader(const Endpoint& source, const SessionOptions& options,
                                     std::string slot, std::string publication, Lsn end)
    : session_(source, options),
      slot_(std::move(slot)),
      publication_(std::move(publication)),
      end_(end) {
  // reg* values must print as they do in a walsender.
  session_.run("SET search_path = " + format_search_path({}));
}

std::string_view BacklogSlotReader::next() {
  while (true) {
    if (!in_query_) {
      begin_query();
    }
    const auto row = session_.read_copy();
    in_query_ = row.has_value();
    if (row) {
      if (const auto message = unwrap_copy_row(*row, std::exchange(expects_header_, false))) {
        return *message;
      }
    }
  }
}

void BacklogSlotReader::finish() {
  while (in_query_) {
    in_query_ = session_.read_copy().has_value();
  }
  session_.query(
      "SELECT pg_replication_slot_advance(slot_name, $2) FROM pg_replication_slots "
      "WHERE slot_name = $1 AND confirmed_flush_lsn < $2",
      {slot_, confirmed_.text()});
}

void BacklogSlotReader::begin_query() {
  finish();
  const std::optional<SlotState> slot = find_slot(session_, slot_);
  if (!slot || asked_ >= end_) {
    throw ConnectionLost(fmt::format("the change stream of {} ended early", session_.name()));
  }
  // While a long transaction pins the restart position, windows grow, so the total stays linear.
  const std::uint64_t start = std::max(asked_, slot->confirmed).value;
  asked_ = std::min(end_, Lsn{start + std::max(kBacklogWindow, start - slot->restart.value)});
  session_.run(fmt::format(
      "COPY (SELECT data FROM pg_logical_slot_peek_binary_changes({0}, {1}, NULL, 'proto_version', "
      "'1', 'publication_names', {2}, 'messages', 'true')) TO STDOUT (FORMAT binary)",
      quote_literal(slot_), quote_literal(asked_.text()), format_publication_names(publication_)));
  in_query_ = true;
  expects_header_ = true;
}

}  // namespace pgreshard
