#include "operations/query/fleet_query.hpp"

#include <spdlog/spdlog.h>

#include "core/postgres/connection/transaction.hpp"
#include "operations/query/foreign/foreign_shards.hpp"
#include "operations/query/pushdown/shard_sessions.hpp"
#include "operations/query/snapshots.hpp"
#include "operations/sql/user_settings.hpp"

namespace pgreshard {
namespace {

// With no reader, it only explains.
class QueryRun {
 public:
  QueryRun(const FleetQuery& request, AnswerReader read_answer)
      : directory_(request.directory),
        read_answer_(std::move(read_answer)),
        context_{request.config, request.home, request.sharding_schema, query_} {
    Session& home = request.home;
    const std::string settings =
        home.query(std::string(sql::user_settings), {home.get_application_schemas()})
            .front()
            .text(0);
    context_.begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; " + settings;
    try {
      const Transaction rolled_back(home, "BEGIN; " + settings);
      query_ = analyze_query(home, request.sharding_schema, request.sql);
      home.run(settings);
      tenant_filters_ = find_filtered_tenants(home, request.sharding_schema, query_);
    } catch (const SqlError& error) {
      if (error.is("42") || error.is("3F")) {
        throw UsageError(error.what(), "usage.invalid-query");
      }
      throw;
    }
    only_ = get_query_tenants(query_, tenant_filters_);
  }

  QueryExplanation run() {
    if (!run_on_shards()) {
      run_over_views();
    }
    return explanation_;
  }

 private:
  bool run_on_shards() {
    const std::optional<Pushdown> plan =
        plan_pushdown(context_.home, context_.sharding_schema, query_, tenant_filters_);
    if (!plan && !only_) {
      return false;
    }
    ShardSessions shards(context_);
    const ShardViews views = take_snapshots(
        context_, directory_, only_ ? only_ : plan->tenants,
        [&](const auto& names, const auto& request) { return shards.open(names, request); });
    const bool needs_one_shard = only_ && views.size() == 1;
    if ((!plan && !needs_one_shard) || !shards.agree_with_home()) {
      return false;
    }
    if (needs_one_shard) {
      finish("one shard", shards.session(views.begin()->first), query_.sql);
      return true;
    }
    if (!shards.agree_on_replicated_parents(*plan, views)) {
      return false;
    }
    if (read_answer_) {
      shards.gather(*plan, views);
    } else {
      explain_parts(*plan, views);
    }
    context_.home.run(context_.begin);
    finish("two steps", context_.home, plan->merge);
    return true;
  }

  void explain_parts(const Pushdown& plan, const ShardViews& views) {
    for (const auto& [shard, view] : views) {
      for (const Pushdown::Part& part : plan.parts) {
        explanation_.steps.push_back({shard, part.sql_on(view)});
      }
    }
  }

  void run_over_views() {
    ForeignShards shards(context_);
    const ShardViews views = take_snapshots(
        context_, directory_, only_,
        [&](const auto& names, const auto& request) { return shards.open(names, request); });
    const std::string sql = shards.build_query_over(views);
    finish("views", context_.home, sql);
    // What postgres_fdw sends to the shards is in the plan.
    for (const Row line :
         read_answer_ ? Rows() : context_.home.run("EXPLAIN (VERBOSE, COSTS OFF) " + sql)) {
      explanation_.steps.back().sql += "\n" + line.text(0);
    }
  }

  void finish(const std::string& way, Session& session, const std::string& sql) {
    explanation_.way = way;
    explanation_.steps.push_back({session.name(), sql});
    if (read_answer_) {
      read_answer_(session, sql);
      spdlog::info("way: {}", way);
    }
  }

  Directory& directory_;
  AnswerReader read_answer_;
  ReadQuery query_;
  QueryContext context_;
  TenantFilters tenant_filters_;
  std::optional<Tenants> only_;  // whose rows the whole query needs
  QueryExplanation explanation_;
};

}  // namespace

void run_query(const FleetQuery& request, const AnswerReader& read_answer) {
  QueryRun(request, read_answer).run();
}

QueryExplanation explain_query(const FleetQuery& request) {
  return QueryRun(request, nullptr).run();
}

}  // namespace pgreshard
