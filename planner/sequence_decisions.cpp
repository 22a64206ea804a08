#include "planner/sequence_decisions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/config/sequence_config.hpp"
#include "core/util/spelling.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// With more undecided sequences, only the last remedy has the whole section.
constexpr std::size_t kMaxRepeatedSections = 10;

std::string describe_sequence(const SequencePlan& plan) {
  return "the sequence " + plan.get_first().name.display();
}

std::string describe_ambiguous_step(const SequencePlan& plan) {
  return fmt::format(
      "has the step {0}, and no record says whether an earlier install multiplied the step {1} or "
      "found {0}; a step that is too small makes a client's blocks of ids overlap",
      plan.get_first().settings.increment, plan.original.increment);
}

void check_stated_rules(const SequencePlan& plan, int stride, Findings& findings) {
  const MovingSequence& sequence = plan.get_first();
  const SequenceRule& first = sequence.rules.front();
  for (const SequenceRule& rule : sequence.rules) {
    if (rule.strategy != first.strategy) {
      findings.error(
          "conflict", describe_sequence(plan),
          fmt::format("matches both {} under sequences.{} ({}) and {} under sequences.{} ({})",
                      format_sequence_rule(first), to_string(first.strategy), first.sequence.where,
                      format_sequence_rule(rule), to_string(rule.strategy), rule.sequence.where),
          rule.is_pattern() ? fmt::format("add its exact name, {}, to the list that you mean",
                                          format_sequence_rule(plan.make_rule()))
                            : "remove one of the two entries");
      return;
    }
  }
  const std::int64_t step = sequence.settings.increment;
  if (first.original_step && step != *first.original_step &&
      step != *first.original_step * stride) {
    findings.error("original-step", describe_sequence(plan),
                   fmt::format("has the step {}, which is neither its original_step {} ({}) nor {} "
                               "times that",
                               step, *first.original_step, first.sequence.where, stride),
                   "correct original_step, or list only the name if a migration changed the step");
  }
  if (sequence.cycles && plan.strategy == SequenceStrategy::space) {
    findings.error("cycles", describe_sequence(plan),
                   "cannot be spaced: every shard would restart at the same value when it cycles",
                   fmt::format("list it under sequences.{} instead: {}",
                               to_string(plan.advice->strategy), plan.advice->rationale));
  }
}

const SequenceFamily* find_undecided_family(const std::vector<SequenceFamily>& families,
                                            const SequencePlan& plan) {
  const MovingSequence& sequence = plan.get_first();
  const auto found = std::ranges::find_if(families, [&](const SequenceFamily& family) {
    return SequenceRule{family.name}.matches(sequence.name);
  });
  return plan.is_decided || !sequence.columns.empty() || found == families.end() ? nullptr
                                                                                 : &*found;
}

SequenceConfig complete_sequence_config(SequenceConfig config,
                                        const std::vector<const SequencePlan*>& open_plans) {
  for (const SequencePlan* plan : open_plans) {
    std::erase_if(config.rules, [&](const SequenceRule& rule) {
      return !rule.is_pattern() && rule.matches(plan->get_first().name) &&
             (!rule.sequence.name.schema.empty() || !plan->get_first().has_ambiguous_name);
    });
    config.rules.push_back(plan->make_rule());
  }
  return config;
}

}  // namespace

void check_sequence_decisions(const SequenceConfig& config, const std::vector<SequencePlan>& plans,
                              const std::vector<SequenceFamily>& families, int stride,
                              Findings& findings) {
  std::vector<const SequencePlan*> open_plans;
  std::set<const SequenceFamily*> open_families;
  for (const SequencePlan& plan : plans) {
    if (!plan.get_first().rules.empty()) {
      check_stated_rules(plan, stride, findings);
    }
    if (const SequenceFamily* family = find_undecided_family(families, plan)) {
      open_families.insert(family);
    } else if (!plan.is_decided || plan.has_ambiguous_step) {
      open_plans.push_back(&plan);
    }
  }
  SequenceConfig completed = complete_sequence_config(config, open_plans);
  for (const SequenceFamily* family : open_families) {
    completed.per_tenant.push_back(family->name);
  }
  const std::string section = format_sequence_section(completed);
  for (const SequenceFamily* family : open_families) {
    findings.error(
        "undecided", "the sequences " + format_per_tenant_pattern(family->name.name),
        "look like one sequence for each tenant",
        "if the end of each name is a tenant, list them under sequences.per_tenant, and otherwise "
        "list a pattern under sequences.keep; with per_tenant, the whole section reads `" +
            section + "`");
  }
  for (const SequencePlan* plan : open_plans) {
    std::vector<std::string> causes;
    std::vector<std::string> remedies;
    if (!plan->is_decided) {
      causes.push_back(plan->advice->reason);
      remedies.push_back(fmt::format("list it under sequences.{}: {}", to_string(plan->strategy),
                                     plan->advice->rationale));
    }
    if (plan->has_ambiguous_step) {
      causes.push_back(describe_ambiguous_step(*plan));
      remedies.emplace_back("give the step in the application's migrations as its original_step");
    }
    const bool has_section = open_plans.size() <= kMaxRepeatedSections || plan == open_plans.back();
    remedies.push_back(has_section ? "the whole section then reads `" + section + "`"
                                   : "the remedy for " + describe_sequence(*open_plans.back()) +
                                         " has the whole section");
    findings.error(plan->is_decided ? "original-step" : "undecided", describe_sequence(*plan),
                   fmt::to_string(fmt::join(causes, "; it now ")),
                   fmt::to_string(fmt::join(remedies, "; ")));
  }
}

void check_sequence_names(const SequenceConfig& config, Session& shard, CheckPhase phase,
                          Findings& findings) {
  if (config.rules.empty()) {
    return;
  }
  std::vector<QualifiedName> sequences;
  std::vector<std::string> names;
  for (const Row row :
       shard.run("SELECT nspname, relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace"
                 " WHERE relkind = 'S' AND nspname <> 'pgreshard' ORDER BY 1, 2")) {
    names.push_back(sequences.emplace_back(row.text(0), row.text(1)).display());
  }
  for (const SequenceRule& rule : config.rules) {
    if (std::ranges::any_of(sequences, [&](const auto& name) { return rule.matches(name); })) {
      continue;
    }
    const std::string entry = format_sequence_rule({rule.sequence});
    const std::string remedy =
        names.empty()
            ? fmt::format("remove it from sequences.{}", to_string(rule.strategy))
            : fmt::format("did you mean {}?",
                          format_yaml_scalar(find_nearest_name(rule.sequence.name.name, names)));
    if (!rule.is_pattern()) {
      // A misspelt name would let install space a plain sequence whose numbers people see.
      findings.error("unknown-name", rule.sequence.where, "there is no sequence " + entry, remedy);
    } else if (phase != CheckPhase::move) {
      // A pattern may be meant for sequences that the application creates later.
      findings.add({{"sequences.unused-pattern", rule.sequence.where,
                     "no sequence matches " + entry, remedy, Problem::Severity::warning}});
    }
  }
}

}  // namespace pgreshard
