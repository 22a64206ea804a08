#include "copier/fingerprints/stream_fingerprint.hpp"

#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>

namespace pgreshard {
namespace {

// One partitioned table on two shards, and the fingerprint that a stream has stored for it.
struct PartitionedCopy {
  PartitionedCopy() {
    present.source.tables["events"].oid = present.destination.tables["events"].oid = 1;
    present.ownership["events"] = 0;
    stored = present;
  }

  std::map<std::string, LeafFingerprint>& get_leaves(bool on_source) {
    return (on_source ? present.source : present.destination).tables["events"].leaves;
  }

  void create_leaf(bool on_source, const std::string& bounds) {
    ++last_oid;
    get_leaves(on_source)[bounds] = {last_oid, "public", bounds, false, last_oid};
  }

  FingerprintDifference observe() {
    StreamFingerprint next = present;
    const FingerprintDifference difference = compare_fingerprints(stored, next);
    stored = decode_stream_fingerprint(encode_stream_fingerprint(next));
    return difference;
  }

  StreamFingerprint present;
  StreamFingerprint stored;
  std::uint32_t last_oid = 1;
};

}  // namespace

TEST_CASE("partition maintenance in any order needs no repair, and a rewrite does", "[I3]") {
  rc::prop("holds for each order and each choice of observations", [] {
    PartitionedCopy copy;
    const auto observe_sometimes = [&] {
      if (*rc::gen::arbitrary<bool>()) RC_ASSERT(copy.observe().changed_tables.empty());
    };
    const int hour_count = *rc::gen::inRange(1, 8);
    for (int hour = 0; hour < hour_count; ++hour) {
      const bool is_source_first = *rc::gen::arbitrary<bool>();
      copy.create_leaf(is_source_first, std::to_string(hour));
      observe_sometimes();
      copy.create_leaf(!is_source_first, std::to_string(hour));
      RC_ASSERT(copy.observe().changed_tables.empty());
      const bool drops_source_first = *rc::gen::arbitrary<bool>();
      for (const bool on_source : {drops_source_first, !drops_source_first}) {
        copy.get_leaves(on_source).erase(std::to_string(hour - 1));
        observe_sometimes();
      }
    }
    copy.observe();
    RC_ASSERT(copy.observe().is_empty());
    RC_ASSERT(copy.stored.source.tables.at("events").leaves.size() == 1U);

    ++copy.get_leaves(*rc::gen::arbitrary<bool>()).begin()->second.storage;
    RC_ASSERT(copy.observe().changed_tables.contains("events"));
  });
}

TEST_CASE("a dropped partition whose bounds the other shard never had needs a repair", "[I3]") {
  PartitionedCopy copy;
  copy.create_leaf(true, "day");
  copy.create_leaf(false, "month");
  copy.observe();
  copy.get_leaves(GENERATE(true, false)).clear();
  CHECK(copy.observe().changed_tables.contains("events"));
}

TEST_CASE("a renamed enum label needs a repair, and a new one does not", "[I3]") {
  PartitionedCopy copy;
  copy.present.source.types["label 1"] = 1;
  CHECK(copy.observe().is_empty());
  copy.present.source.types["label 1"] = 2;
  CHECK(copy.observe().changed_tables.contains("events"));
}

}  // namespace pgreshard
