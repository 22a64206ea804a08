#include "tests/support/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ostream>
#include <system_error>
#include <utility>

#include "tests/support/files.hpp"
#include "tests/support/wait_until.hpp"

namespace pgreshard::test {
namespace {

constexpr uid_t nobody = 65534;
constexpr int cannot_execute = 127;

constexpr int sanitizer_report = 66;  // as ./dev sets it

std::atomic<int> crash_count;

bool is_crash(int code) {
  return code == sanitizer_report || code == 128 + SIGSEGV || code == 128 + SIGABRT ||
         code == 128 + SIGBUS || code == 128 + SIGFPE || code == 128 + SIGILL;
}

std::string read_captured_output(int descriptor) {
  return read_file(fmt::format("/proc/self/fd/{}", descriptor));
}

Arguments with_environment(const Launch& launch) {
  Arguments words{"/usr/bin/env"};
  for (const auto& [name, value] : launch.environment) {
    words.push_back(fmt::format("{}={}", name, value));
  }
  words.append_range(launch.command);
  return words;
}

[[noreturn]] void switch_user(const Launch& launch, char* const* words, int out, int err) {
  const bool drop = launch.unprivileged && geteuid() == 0;
  // The death signal comes last, because a change of user clears it.
  if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
      dup2(out, STDOUT_FILENO) >= 0 && dup2(err, STDERR_FILENO) >= 0 &&
      (launch.directory.empty() || chdir(launch.directory.c_str()) == 0) &&
      (!drop || (setgroups(0, nullptr) == 0 && setgid(nobody) == 0 && setuid(nobody) == 0)) &&
      std::signal(SIGINT, SIG_DFL) != SIG_ERR && std::signal(SIGQUIT, SIG_DFL) != SIG_ERR &&
      prctl(PR_SET_PDEATHSIG, launch.last_signal) == 0) {
    execv(words[0], words);
  }
  _exit(cannot_execute);
}

int capture_file() {
  const int descriptor = memfd_create("output", MFD_CLOEXEC);
  if (descriptor < 0 || fcntl(descriptor, F_SETFL, O_APPEND) != 0) {
    throw std::system_error(errno, std::generic_category(), "memfd_create");
  }
  return descriptor;
}

}  // namespace

nlohmann::json Outcome::json() const {
  if (!nlohmann::json::accept(out)) {
    throw std::runtime_error(fmt::format("the output is not JSON:\n{}{}", out, err));
  }
  return nlohmann::json::parse(out);
}

std::set<std::string> Outcome::get_error_codes() const {
  std::set<std::string> codes;
  const nlohmann::json result = json();
  for (const auto& problem : result.at("problems")) {
    if (problem.at("severity") == "error") codes.insert(problem.at("code").get<std::string>());
  }
  return codes;
}

bool Outcome::has_problem(std::string_view error_code) const {
  return output_contains(fmt::format(" [{}]", error_code));
}

bool Outcome::has_event(std::string_view event) const {
  return err.contains(fmt::format(" [{}]", event)) || err.contains(fmt::format(" [{}.", event));
}

bool Outcome::output_contains(std::string_view text) const {
  return out.contains(text) || err.contains(text);
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "exit code " << outcome.code << '\n' << outcome.out << outcome.err;
}

Process::Process(const Launch& launch)
    : out_(capture_file()), err_(capture_file()), last_signal_(launch.last_signal) {
  Arguments words = with_environment(launch);
  std::vector<char*> pointers;
  for (auto& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) switch_user(launch, pointers.data(), out_, err_);
  id_ = child;
}

Process::Process(Process&& other) noexcept
    : id_(std::exchange(other.id_, 0)),
      out_(other.out_),
      err_(other.err_),
      last_signal_(other.last_signal_),
      frozen_(other.frozen_),
      code_(other.code_) {}

Process::~Process() {
  if (id_ == 0) return;
  poll();
  if (code_ && is_crash(*code_)) {
    ++crash_count;
    fmt::print(stderr, "a process crashed, with exit code {}:\n{}", *code_, err());
  }
  if (!code_) {
    ::kill(id_, last_signal_);
    ::kill(id_, SIGCONT);
    waitpid(id_, nullptr, 0);
  }
  close(out_);
  close(err_);
}

void Process::poll() {
  int status = 0;
  if (code_ || waitpid(id_, &status, WNOHANG | WUNTRACED) != id_) return;
  frozen_ = WIFSTOPPED(status);
  if (WIFEXITED(status)) code_ = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) code_ = 128 + WTERMSIG(status);
}

bool Process::running() {
  poll();
  return !code_;
}

Outcome Process::wait() {
  if (!wait_until([&] { return !running(); })) {
    throw std::runtime_error(fmt::format("the process did not end:\n{}{}", out(), err()));
  }
  return {.code = *code_, .out = out(), .err = err()};
}

void Process::signal(int number) {
  if (running()) ::kill(id_, number);
}

Outcome Process::kill() {
  signal(SIGKILL);
  return wait();
}

Outcome Process::interrupt() {
  signal(SIGINT);
  return wait();
}

void Process::freeze() {
  signal(SIGSTOP);
  wait_until_frozen();
}

void Process::wait_until_frozen() {
  if (!wait_until([&] { return !running() || frozen_; }) || code_) {
    throw std::runtime_error(fmt::format("the process did not stop:\n{}{}", out(), err()));
  }
}

void Process::thaw() {
  signal(SIGCONT);
  frozen_ = false;
}

std::string Process::out() const {
  return read_captured_output(out_);
}
std::string Process::err() const {
  return read_captured_output(err_);
}

bool Process::has_event(std::string_view event) const {
  return Outcome{.err = err()}.has_event(event);
}

Outcome run_checked(const Launch& launch) {
  Outcome outcome = Process(launch).wait();
  if (outcome.code != 0) {
    throw std::runtime_error(fmt::format("`{}` exited with {}:\n{}{}",
                                         fmt::join(launch.command, " "), outcome.code, outcome.out,
                                         outcome.err));
  }
  return outcome;
}

int get_crash_count() {
  return crash_count;
}

void chown_to_unprivileged(const std::filesystem::path& path) {
  if (geteuid() == 0 && chown(path.c_str(), nobody, nobody) != 0) {
    throw std::system_error(errno, std::generic_category(), path);
  }
}

}  // namespace pgreshard::test
