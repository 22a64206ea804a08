#include "cutover/routers/pgbouncer/login_challenge.hpp"

#include <libpq-fe.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>
#include <memory>
#include <ranges>
#include <span>
#include <utility>

#include "core/postgres/errors.hpp"
#include "core/util/system/interrupt.hpp"

namespace pgreshard {
namespace {

using namespace std::string_literals;

constexpr std::chrono::seconds kChallengeTimeout{2};
constexpr std::size_t kInt32Size = 4;
constexpr std::int32_t kMaxLoginMessageSize = 10'000;
constexpr std::int32_t kAuthenticationOk = 0;
constexpr std::int32_t kAuthenticationSasl = 10;

std::string encode_int32(std::size_t value) {
  const auto bytes = std::bit_cast<std::array<char, kInt32Size>>(
      boost::endian::native_to_big(static_cast<std::int32_t>(value)));
  return {bytes.begin(), bytes.end()};
}

std::int32_t decode_int32(std::string_view text) {
  std::array<unsigned char, kInt32Size> bytes{};
  std::ranges::copy(text.substr(0, kInt32Size), bytes.begin());
  return boost::endian::load_big_s32(bytes.data());
}

// libpq connects, negotiates TLS and sends the startup message. It does not expose the answers, so
// this class reads them from its socket.
class StartedLogin {
 public:
  struct Message {
    char type = 0;
    std::string body;
  };

  explicit StartedLogin(const ConnectionOptions& options)
      : connection_(PQconnectStart(format_connection_string(options).c_str()), PQfinish) {
    PostgresPollingStatusType next = PGRES_POLLING_WRITING;
    while (PQstatus(connection_.get()) != CONNECTION_AWAITING_RESPONSE) {
      if (PQstatus(connection_.get()) == CONNECTION_BAD) {
        const std::string message = PQerrorMessage(connection_.get());
        throw ConnectionLost(message.substr(0, message.find('\n')));
      }
      wait_for_socket(next == PGRES_POLLING_READING ? POLLIN : POLLOUT);
      next = PQconnectPoll(connection_.get());
    }
    tls_ = static_cast<SSL*>(PQsslStruct(connection_.get(), "OpenSSL"));
  }

  // Skips notices.
  Message receive_message() {
    while (true) {
      const std::string header = receive_bytes(1 + kInt32Size);
      const std::int32_t size = decode_int32(header.substr(1));
      if (std::cmp_less(size, kInt32Size) || size > kMaxLoginMessageSize) {
        throw ConnectionLost("the answer is not in PostgreSQL's protocol");
      }
      Message message{header.front(), receive_bytes(static_cast<std::size_t>(size) - kInt32Size)};
      if (message.type != 'N') {
        return message;
      }
    }
  }

  void send_message(char type, const std::string& body) {
    const std::string bytes = type + encode_int32(kInt32Size + body.size()) + body;
    const auto sent =
        tls_ != nullptr
            ? SSL_write(tls_, bytes.data(), static_cast<int>(bytes.size()))
            : send(PQsocket(connection_.get()), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent != std::ssize(bytes)) {
      throw ConnectionLost("the connection was closed");
    }
  }

 private:
  void wait_for_socket(short events) const {
    constexpr int kPollIntervalMs = 50;
    for (pollfd socket{PQsocket(connection_.get()), events, 0};
         poll(&socket, 1, kPollIntervalMs) <= 0; check_interrupt()) {
      if (Clock::now() > deadline_) {
        throw ConnectionLost("no answer within " + format_duration(kChallengeTimeout));
      }
    }
  }

  std::string receive_bytes(std::size_t size) {
    std::string bytes(size, '\0');
    for (std::span remaining(bytes); !remaining.empty();) {
      if (tls_ == nullptr || SSL_pending(tls_) == 0) {
        wait_for_socket(POLLIN);
      }
      const auto count =
          tls_ != nullptr
              ? SSL_read(tls_, remaining.data(), static_cast<int>(remaining.size()))
              : recv(PQsocket(connection_.get()), remaining.data(), remaining.size(), 0);
      if (count > 0) {
        remaining = remaining.subspan(static_cast<std::size_t>(count));
      } else if (tls_ == nullptr ||
                 SSL_get_error(tls_, static_cast<int>(count)) != SSL_ERROR_WANT_READ) {
        throw ConnectionLost("the connection was closed");
      }
    }
    return bytes;
  }

  std::unique_ptr<PGconn, void (*)(PGconn*)> connection_;
  SSL* tls_ = nullptr;
  Deadline deadline_ = Clock::now() + kChallengeTimeout;
};

LoginChallenge parse_rejection(const std::string& error_fields) {
  LoginChallenge challenge{.kind = LoginChallenge::Kind::rejected};
  for (const auto field : error_fields | std::views::split('\0')) {
    if (const std::string_view text(field); text.starts_with('M')) {
      challenge.detail = text.substr(1);
    }
  }
  return challenge;
}

LoginChallenge read_challenge(StartedLogin& login) {
  using enum LoginChallenge::Kind;
  StartedLogin::Message answer = login.receive_message();
  if (answer.type == 'R' && decode_int32(answer.body) == kAuthenticationOk) {
    // The server checks the role and the database only after this message.
    while (answer.type != 'Z' && answer.type != 'E') {
      answer = login.receive_message();
    }
    if (answer.type == 'Z') {
      login.send_message('X', "");
      return {.kind = accepted};
    }
  } else if (answer.type == 'R' && decode_int32(answer.body) == kAuthenticationSasl) {
    const std::string client_first = "n,,n=,r=pgreshard";
    login.send_message('p', "SCRAM-SHA-256\0"s + encode_int32(client_first.size()) + client_first);
    answer = login.receive_message();
    if (const std::size_t salt = answer.body.find(",s=");
        answer.type == 'R' && salt != std::string::npos) {
      return {scram, answer.body.substr(salt)};
    }
  }
  return answer.type == 'E' ? parse_rejection(answer.body) : LoginChallenge{.kind = other_method};
}

}  // namespace

LoginChallenge request_login_challenge(ConnectionOptions location, const std::string& database,
                                       const std::string& role) {
  location["dbname"] = database;
  location["user"] = role;
  location["gssencmode"] = "disable";
  // If PgBouncer cannot run auth_query, it leaves the first client waiting and rejects the next.
  constexpr int kMaxTries = 2;
  LoginChallenge failure;
  for (int try_count = 0; try_count < kMaxTries; ++try_count) {
    try {
      StartedLogin login(location);
      return read_challenge(login);
    } catch (const ConnectionLost& error) {
      failure.detail = error.what();
    }
  }
  return failure;
}

}  // namespace pgreshard
