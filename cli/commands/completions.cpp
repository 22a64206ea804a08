#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>

#include "cli/command.hpp"
#include "core/util/errors.hpp"

namespace pgreshard {
namespace {

// In single quotes, as bash, zsh and fish all read them.
std::string quote_shell_word(const std::string& text) {
  std::string word = "'";
  for (const char letter : text) {
    word += letter == '\'' ? "'\\''" : std::string(1, letter);
  }
  return word + "'";
}

struct Switch {
  std::string name;  // "-c" or "--config"
  std::string help;
  bool takes_value = false;
};

std::vector<Switch> list_switches(Command& command) {
  Invocation unused;
  std::vector<Switch> switches{{"--help", "Show the options and an example"}};
  for (const std::vector<Option>& options : {command.options(), unused.options()}) {
    for (const Option& option : options) {
      for (const std::string& name : option.switches()) {
        switches.push_back({name, option.help, !option.is_flag()});
      }
    }
  }
  return switches;
}

std::string generate_bash_completions() {
  std::string names;
  std::string cases;
  for (const auto& command : commands()) {
    std::string words;
    for (const Switch& each : list_switches(*command)) {
      words += each.name + " ";
    }
    names += command->help().name + " ";
    cases += fmt::format("      {}) words='{}'; break ;;\n", command->help().name, words);
  }
  return fmt::format(R"(_pgreshard() {{
  local word words= current=${{COMP_WORDS[COMP_CWORD]}}
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case $word in
{}    esac
  done
  [[ -z $words || $current == -* ]] || return 0
  mapfile -t COMPREPLY < <(compgen -W "${{words:-{}}}" -- "$current")
}}
complete -o default -F _pgreshard pgreshard)",
                     cases, names);
}

std::string generate_zsh_completions() {
  std::string names;
  std::string cases;
  for (const auto& command : commands()) {
    const Command::Help help = command->help();
    names += fmt::format("  {}\n", quote_shell_word(help.name + ":" + help.summary));
    cases += fmt::format("  {}) options=(", help.name);
    for (const Switch& each : list_switches(*command)) {
      cases += fmt::format("\n    {}", quote_shell_word(each.name + ":" + each.help));
    }
    cases += ") ;;\n";
  }
  return fmt::format(R"(#compdef pgreshard
local -a options names=(
{})
case $words[2] in
{}esac
if ((CURRENT == 2)); then
  _describe command names
elif [[ $PREFIX == -* ]]; then
  _describe option options
else
  _files
fi)",
                     names, cases);
}

std::string generate_fish_completions() {
  std::string script;
  for (const auto& command : commands()) {
    const Command::Help help = command->help();
    script += fmt::format("complete -c pgreshard -f -n __fish_use_subcommand -a {} -d {}\n",
                          help.name, quote_shell_word(help.summary));
    for (const Switch& each : list_switches(*command)) {
      const bool is_long = each.name.starts_with("--");
      script +=
          fmt::format("complete -c pgreshard -n '__fish_seen_subcommand_from {}' {} {}{} -d {}\n",
                      help.name, is_long ? "-l" : "-s", each.name.substr(is_long ? 2 : 1),
                      each.takes_value ? " -r" : "", quote_shell_word(each.help));
    }
  }
  return script;
}

class CompletionsCommand : public Command {
 public:
  [[nodiscard]] Help help() const override {
    return {"completions", "Print the completions for a shell",
            "source <(pgreshard completions bash)"};
  }

  std::vector<Option> options() override { return {{"SHELL", "bash, zsh or fish", &shell_, true}}; }

  ExitCode run(const Invocation& invocation) override {
    const std::map<std::string, std::string (*)()> writers{{"bash", generate_bash_completions},
                                                           {"zsh", generate_zsh_completions},
                                                           {"fish", generate_fish_completions}};
    if (!writers.contains(shell_)) {
      throw UsageError(fmt::format("completions takes bash, zsh or fish, not \"{}\"", shell_));
    }
    const std::string script = writers.at(shell_)();
    invocation.print({{"script", script}}, script);
    return ExitCode::done;
  }

 private:
  std::string shell_;
};

const RegisterCommand<CompletionsCommand> kCompletions;

}  // namespace
}  // namespace pgreshard
