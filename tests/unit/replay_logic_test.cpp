#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>
#include <map>

#include "copier/apply/change_set.hpp"
#include "copier/decode/position.hpp"
#include "core/postgres/replication/snapshot.hpp"

namespace pgreshard {
namespace {

using pgoutput::Field;

// Rows are (small value, out-of-line value), by key.
using ModelTable = std::map<std::string, std::pair<std::string, std::string>>;

std::string make_model_tuple(const std::string& small, const std::optional<std::string>& large) {
  return pgoutput::pack({{Field::Kind::text, small},
                         large ? Field{Field::Kind::text, *large} : Field{Field::Kind::unchanged}});
}

// One random change to `source`, recorded as the stream would give it.
void change_at_random(ModelTable& source, ChangeSet& changes) {
  const std::string key = std::to_string(*rc::gen::inRange(0, 5));
  const std::string other = std::to_string(*rc::gen::inRange(0, 5));
  const std::string value = std::to_string(*rc::gen::arbitrary<int>());
  const auto large = *rc::gen::arbitrary<bool>() ? std::optional(value) : std::nullopt;
  if (!source.contains(key)) {
    source[key] = {value, value};
    changes.insert(key, make_model_tuple(value, value));
  } else if (*rc::gen::inRange(0, 4) == 0) {
    source.erase(key);
    changes.erase(key);
  } else if (source.contains(other)) {
    source[key] = {value, large.value_or(source[key].second)};
    changes.update(key, make_model_tuple(value, large));
  } else {
    source[other] = {value, large.value_or(source[key].second)};
    source.erase(key);
    changes.change_key(key, other, make_model_tuple(value, large));
  }
}

void apply_to_model(const ChangeSet::Entry& entry, const ModelTable& source, ModelTable& copy) {
  const std::string key(entry.key);
  if (entry.erase_first) {
    copy.erase(key);
  }
  if (entry.outcome != ChangeSet::Outcome::absent) {
    pgoutput::Fields fields;
    pgoutput::unpack(entry.row, fields);
    RC_ASSERT(copy.contains(key) == (entry.outcome == ChangeSet::Outcome::updated));
    RC_ASSERT(entry.outcome == ChangeSet::Outcome::updated || !has_unchanged_field(fields));
    auto& row = copy[key];
    row.first = fields[0].text;
    row.second = fields[1].kind == Field::Kind::text ? std::string(fields[1].text) : row.second;
  }
  if (entry.stale) {
    copy.erase(key);
    if (source.contains(key)) {
      copy[key] = source.at(key);
    }
  }
}

Position generate_position() {
  Position position;
  for (std::uint64_t commit = 0, end = *rc::gen::inRange<std::uint64_t>(0, 12); commit < end;
       ++commit) {
    position.record_commit({commit}, {commit + 1}, *rc::gen::arbitrary<bool>());
  }
  return position;
}

}  // namespace

TEST_CASE("reduced changes have the effect of the changes themselves") {
  rc::prop("whatever their order", [] {
    ModelTable source{{"0", {"a", "A"}}, {"1", {"b", "B"}}};
    ModelTable copy = source;
    ChangeSet changes;
    for (int left = *rc::gen::inRange(0, 30); left > 0; --left) {
      change_at_random(source, changes);
    }
    for (const ChangeSet::Entry& entry : changes.entries()) {
      apply_to_model(entry, source, copy);
    }
    RC_ASSERT(copy == source);
  });
}

TEST_CASE("two positions add up to the transactions of either") {
  rc::prop("and none is missing before first_missing()", [] {
    const Position left = generate_position();
    const Position right = generate_position();
    Position sum = left;
    sum.add(right);
    for (std::uint64_t commit = 0; commit < 14; ++commit) {
      RC_ASSERT(sum.includes({commit}) == (left.includes({commit}) || right.includes({commit})));
      RC_ASSERT(commit >= sum.get_first_missing_lsn().value || sum.includes({commit}));
    }
  });
}

TEST_CASE("a snapshot judges 32-bit transaction ids on both sides of a wraparound", "[C8]") {
  rc::prop("as it would the whole ids", [] {
    const std::uint64_t wrap = *rc::gen::inRange<std::uint64_t>(1, 5) << 32U;
    const auto near_wrap = [&] {
      return wrap - 20 + *rc::gen::resize(100, rc::gen::inRange<std::uint64_t>(0, 40));
    };
    const std::uint64_t end = near_wrap();
    const std::uint64_t running = end - *rc::gen::inRange<std::uint64_t>(1, 10);
    const std::uint64_t id = near_wrap();
    const Visibility snapshot(fmt::format("{0}:{1}:{0}", running, end));
    RC_ASSERT(snapshot.shows(static_cast<std::uint32_t>(id)) == (id < end && id != running));
  });
}

TEST_CASE("a stream message that is unknown or cut short is an error", "[C14]") {
  CHECK_THROWS_WITH(pgoutput::parse("Z"), Catch::Contains("unknown kind"));
  const std::string insert = std::string("I\0\0\0\1N", 6) + make_model_tuple("a", "b");
  CHECK(std::get<pgoutput::Change>(pgoutput::parse(insert)).new_tuple ==
        make_model_tuple("a", "b"));
  for (std::size_t length = 0; length < insert.size(); ++length) {
    CHECK_THROWS(pgoutput::parse(insert.substr(0, length)));
  }
}

}  // namespace pgreshard
