#include "cutover/sequences/sequence_copies.hpp"

#include <fmt/format.h>

#include "core/directory/routes/attempts.hpp"
#include "core/sequences/tenant_sequences.hpp"
#include "core/util/sql_text.hpp"

namespace pgreshard {
namespace {

// Returns nothing if the application has dropped the sequence.
std::optional<std::string> read_sequence_description(Session& shard, const QualifiedName& name) {
  return shard.prepared("SELECT pgreshard.describe_sequence(to_regclass($1))", {name.quoted()})
      .front()
      .optional(0);
}

}  // namespace

void copy_tenant_sequences(Session& source, Session& destination, const SequenceConfig& config,
                           const std::string& tenant_type, const Attempt& attempt) {
  for (const TenantId& tenant : attempt.tenants) {
    for (const QualifiedName& name : find_tenant_sequences(source, config, tenant_type, {tenant})) {
      destination.prepared("SELECT pgreshard.replace_sequence($1, $2, $3)",
                           {read_sequence_description(source, name), tenant.text,
                            std::to_string(attempt.epoch.value)});
    }
  }
}

void create_missing_sequences(Session& source, Session& destination,
                              const std::vector<MovingSequence>& sequences) {
  std::vector<std::string> names;
  names.reserve(sequences.size());
  for (const MovingSequence& sequence : sequences) {
    names.push_back(sequence.name.quoted());
  }
  Problems problems;
  for (const Row row : destination.query(
           "SELECT number - 1 FROM unnest($1::text[]) WITH ORDINALITY listed(name, number) "
           "WHERE to_regclass(name) IS NULL",
           {format_array(names)})) {
    const MovingSequence& sequence = sequences.at(static_cast<std::size_t>(row.integer(0)));
    if (sequence.columns.empty() &&
        (!sequence.record || sequence.record->strategy == SequenceStrategy::keep)) {
      destination.query("SELECT pgreshard.create_sequence($1)",
                        {read_sequence_description(source, sequence.name)});
    } else {
      problems.push_back(
          {"sequences.missing", "the sequence " + sequence.name.display(),
           fmt::format("exists on {}, and not on {}", source.name(), destination.name()),
           "if each tenant has such a sequence, list its name under sequences.per_tenant; "
           "otherwise create it on every shard, and run `pgreshard install`"});
    }
  }
  refuse_on_errors(problems);
}

}  // namespace pgreshard
