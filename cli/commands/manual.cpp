#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "cli/command.hpp"

namespace pgreshard {
namespace {

constexpr std::string_view kManualFrame = R"(.TH PGRESHARD 1 "" "pgreshard {version}"
.SH NAME
pgreshard \- move tenants between live PostgreSQL databases
.SH SYNOPSIS
.B pgreshard
.IR COMMAND " [" OPTION "]..."
.SH DESCRIPTION
Copies a tenant's rows to another database while the application keeps writing,
verifies the copy, and hands the tenant over in one short pause.
Any command can be killed and run again.
Results go to standard output; logs and progress to standard error.
.PP
Start with
.BR init ", " check ", " install " and " move .
.SH OPTIONS
Every command takes these.
{options}.SH COMMANDS
{commands}.SH EXIT STATUS
.IP 0
Done; nothing found.
.IP 1
The command found a problem: a difference, a failed check, a refused move.
.IP 2
Wrong usage or configuration.
.IP 3
Could not finish. Nothing is lost, and the same command resumes.
.SH ENVIRONMENT
.TP
.B PGRESHARD_CONFIG
The configuration, unless \-c names one.
.TP
.B NO_COLOR
Turns colours off.
.PP
The variables and files of libpq work too, among them ~/.pgpass.
.SH SEE ALSO
The full manual is in /usr/share/doc/pgreshard.)";

// One line of plain text.
std::string escape_roff_line(const std::string& text) {
  std::string line = "\\&";
  for (const char letter : text) {
    line += letter == '\\'   ? "\\e"
            : letter == '-'  ? "\\-"
            : letter == '\'' ? "\\(aq"
            : letter == '\n' ? "\n\\&"
                             : std::string(1, letter);
  }
  return line + '\n';
}

std::string format_roff_options(const std::vector<Option>& options) {
  std::string text;
  for (const Option& option : options) {
    const bool is_positional = option.switches().empty();
    const bool is_list = std::holds_alternative<std::vector<std::string>*>(option.value);
    const std::string term = is_positional ? option.name + (is_list ? "..." : "")
                                           : fmt::format("{}{}", fmt::join(option.switches(), ", "),
                                                         option.is_flag() ? "" : " VALUE");
    text += fmt::format(".TP\n.B\n{}{}", escape_roff_line(term),
                        escape_roff_line(option.help + (option.required ? ". Required." : ".")));
  }
  return text;
}

class ManualCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"manual", "Print the man page", "pgreshard manual | man -l -"};
  }

  ExitCode run(const Invocation& invocation) override {
    std::string sections;
    for (const auto& command : commands()) {
      const Help about = command->help();
      sections +=
          fmt::format(".SS {}\n{}{}.PP\nExample:\n.EX\n{}.EE\n", about.name,
                      escape_roff_line(about.summary + "."),
                      format_roff_options(command->options()), escape_roff_line(about.example));
    }
    Invocation unused;
    const std::string page = fmt::format(kManualFrame, fmt::arg("version", PGRESHARD_VERSION),
                                         fmt::arg("options", format_roff_options(unused.options())),
                                         fmt::arg("commands", sections));
    invocation.print({{"roff", page}}, page);
    return ExitCode::done;
  }
};

const RegisterCommand<ManualCommand> kManual;

}  // namespace
}  // namespace pgreshard
