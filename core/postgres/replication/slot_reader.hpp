#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/model/ids.hpp"
#include "core/postgres/connection/session.hpp"
#include "core/postgres/replication/walsender.hpp"

namespace pgreshard {

// The pgoutput messages of a slot and its publications, in commit order, from the
// slot's confirmed position on. A transaction may come more than once.
class SlotReader {
 public:
  virtual ~SlotReader() = default;

  // Waits for a message, which is valid until the next call.
  virtual std::string_view next() = 0;

  // Lets the server forget the transactions that commit before `position`.
  virtual void confirm(Lsn position) = 0;
};

// Follows the WAL through a walsender: a commit arrives within a millisecond. If the server has
// timed out because this process was suspended, it reconnects and continues at the same message.
class LiveSlotReader : public SlotReader {
 public:
  LiveSlotReader(Endpoint source, SessionOptions options, std::string slot,
                 std::string publication);

  // Throws TimedOut at the deadline of set_deadline().
  std::string_view next() override;
  // Returns nullopt at `until`; the reader stays usable.
  std::optional<std::string_view> read_next_until(Deadline until);
  // Whether a message for which `is_significant` holds may be waiting for next(). Never blocks or
  // throws. Calls `is_significant` once for each message, and consumes none.
  bool has_significant_message(const std::function<bool(std::string_view)>& is_significant);
  void confirm(Lsn position) override;
  void set_deadline(Deadline deadline) { deadline_ = deadline; }
  // See Walsender::postpone_probe(). Not while another thread reads.
  void postpone_probe() { walsender_->postpone_probe(); }

 private:
  void connect();
  std::optional<std::string_view> receive_until(Deadline until);
  // Advances the resume position. False if `message` was returned before a reconnection.
  bool record_message(std::string_view message);

  Endpoint source_;
  SessionOptions options_;
  std::string slot_;
  std::string publication_;
  std::unique_ptr<Walsender> walsender_;
  Deadline deadline_ = kNoDeadline;
  Lsn confirmed_;
  std::optional<Lsn> resume_position_;  // all commits before it have been returned
  std::string open_begin_;              // the Begin message of a partly returned transaction
  std::size_t returned_count_ = 0;      // of that transaction's messages
  std::size_t received_count_ = 0;      // the same, on the current connection
  std::deque<std::string> lookahead_;   // received by has_significant_message()
  std::string current_message_;         // the last one that was taken from lookahead_
  std::exception_ptr lookahead_error_;
  bool is_lookahead_significant_ = false;
};

// Reads a backlog by SQL, about five times faster than a walsender, which makes system calls for
// every record. But each query decodes again from the slot's restart position, and stores its
// output in a temporary file, which temp_file_limit applies to.
class BacklogSlotReader : public SlotReader {
 public:
  // Must not be asked for more than commits before `end`.
  BacklogSlotReader(const Endpoint& source, const SessionOptions& options, std::string slot,
                    std::string publication, Lsn end);

  std::string_view next() override;
  // Takes effect between two queries, and in finish().
  void confirm(Lsn position) override { confirmed_ = position; }
  void finish();

 private:
  void begin_query();

  Session session_;
  std::string slot_;
  std::string publication_;
  Lsn end_;
  Lsn asked_;
  Lsn confirmed_;
  bool in_query_ = false;
  bool expects_header_ = false;
};

}  // namespace pgreshard
