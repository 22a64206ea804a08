#include "mover/state_machine.hpp"

#include <fmt/format.h>
#include <rapidcheck.h>
#include <rapidcheck/catch.h>

#include <catch2/catch.hpp>

namespace pgreshard {
namespace {

// "verify" is the incomplete stage, and "verify+" the complete one.
TenantState parse_tenant_state(std::string stage, Stage goal) {
  const bool is_complete = stage.ends_with('+');
  stage.resize(stage.size() - (is_complete ? 1 : 0));
  return {{"1"}, parse_stage(stage).value(), is_complete, goal};
}

void enter_model_stage(TenantState& tenant, Stage stage, bool is_complete = true) {
  RC_ASSERT(is_legal_transition(tenant.stage, tenant.complete, stage));
  tenant.stage = stage;
  tenant.complete = is_complete;
}

// The effect that each action has on one of its tenants when it succeeds.
void apply_model_action(MoveAction action, TenantState& tenant) {
  switch (action) {
    case MoveAction::abort:
      enter_model_stage(tenant, Stage::aborted);
      return;
    case MoveAction::seal:
      enter_model_stage(tenant, Stage::hold);
      return;
    case MoveAction::replay:
      if (!tenant.has_completed(Stage::replay)) enter_model_stage(tenant, Stage::replay);
      return;
    case MoveAction::verify:
      enter_model_stage(tenant, Stage::verify);
      return;
    case MoveAction::flip:
      enter_model_stage(tenant, Stage::flip);
      return;
    case MoveAction::cut_over:
      enter_model_stage(tenant, Stage::cutover, false);
      enter_model_stage(tenant, Stage::hold, false);
      return;
    case MoveAction::clean_up:
      enter_model_stage(tenant, Stage::cleanup, false);
      enter_model_stage(tenant, Stage::done);
      return;
    case MoveAction::follow:
      tenant.in_stage += std::chrono::hours(1);
      return;
    default:
      return;
  }
}

// Runs at most `max_steps` actions, as a process that is then killed. Returns whether it finished.
bool run_model(std::vector<TenantState>& tenants, ActionOptions options, int max_steps) {
  using enum MoveAction;
  const std::map<MoveAction, RunPhase> next_phases{{recover_cutover, RunPhase::recovered},
                                                   {backfill, RunPhase::synchronized},
                                                   {replay, RunPhase::caught_up},
                                                   {suspend_stream, RunPhase::closed},
                                                   {close_stream, RunPhase::closed}};
  for (int step = 0; step < max_steps; ++step) {
    const NextAction next = select_next_action(tenants, options);
    if (next.action == none) {
      return true;
    }
    if (next.action == verify || next.action == flip || next.action == cut_over) {
      RC_ASSERT(options.phase == RunPhase::caught_up);
    }
    for (TenantState& tenant : tenants) {
      if (next.action == backfill && !tenant.has_completed(Stage::backfill)) {
        enter_model_stage(tenant, Stage::backfill);
      } else if (std::ranges::contains(next.tenants, tenant.tenant)) {
        apply_model_action(next.action, tenant);
      }
    }
    if (next_phases.contains(next.action)) {
      RC_ASSERT(next_phases.at(next.action) > options.phase);
      options.phase = next_phases.at(next.action);
    }
  }
  return false;
}

}  // namespace

TEST_CASE("the legal stage transitions are those of the table") {
  const std::map<std::string, std::string> next_stages{
      {"planned", "backfill aborted"},
      {"backfill", "aborted"},
      {"backfill+", "replay aborted"},
      {"replay", "backfill aborted"},
      {"replay+", "backfill verify aborted"},
      {"verify", "backfill aborted"},
      {"verify+", "backfill flip cutover aborted"},
      {"flip", "backfill verify cutover aborted"},
      {"flip+", "backfill verify cutover aborted"},
      {"cutover", "backfill verify hold aborted rolled_back"},
      {"hold", "done rolled_back"},
      {"hold+", "cleanup done rolled_back"},
      {"cleanup", "done"},
      {"done+", ""},
      {"aborted+", ""},
      {"rolled_back+", ""}};
  for (const auto& [name, expected] : next_stages) {
    const TenantState from = parse_tenant_state(name, Stage::done);
    std::vector<std::string_view> found;
    for (int index = 0; index <= std::to_underlying(Stage::rolled_back); ++index) {
      const auto to = static_cast<Stage>(index);
      if (to != from.stage && is_legal_transition(from.stage, from.complete, to)) {
        found.push_back(get_stage_name(to));
      }
    }
    CAPTURE(name);
    CHECK(fmt::to_string(fmt::join(found, " ")) == expected);
  }
}

TEST_CASE("a tenant's next action follows from its state and the options") {
  using enum RunPhase;
  using Next = MoveAction;
  constexpr Duration kSoak = std::chrono::minutes(1);
  const auto [stage, goal, options, expected] =
      GENERATE_COPY(table<std::string, Stage, ActionOptions, MoveAction>({
          {"planned", Stage::planned, {.follow = true}, Next::close_stream},
          {"planned", Stage::done, {}, Next::backfill},
          {"planned", Stage::done, {.copy = false}, Next::close_stream},
          {"backfill+", Stage::backfill, {}, Next::close_stream},
          {"backfill+", Stage::backfill, {.follow = true}, Next::backfill},
          {"backfill+", Stage::backfill, {.phase = synchronized, .follow = true}, Next::follow},
          {"replay+", Stage::replay, {}, Next::backfill},
          {"replay+", Stage::replay, {.phase = synchronized}, Next::replay},
          {"replay+", Stage::replay, {.phase = caught_up}, Next::close_stream},
          {"replay+", Stage::done, {.phase = caught_up}, Next::verify},
          {"verify", Stage::done, {.phase = caught_up, .skip_delays = true}, Next::verify},
          {"verify+", Stage::flip, {.phase = caught_up}, Next::flip},
          {"verify+", Stage::done, {.phase = caught_up}, Next::cut_over},
          {"verify+", Stage::done, {.phase = caught_up, .read_soak = kSoak}, Next::flip},
          {"verify+", Stage::done, {.phase = caught_up, .is_paused = true}, Next::follow},
          {"verify+", Stage::done, {.phase = caught_up, .is_window_open = false}, Next::follow},
          {"flip+", Stage::done, {.phase = caught_up, .read_soak = kSoak}, Next::follow},
          {"flip",
           Stage::done,
           {.phase = caught_up, .skip_delays = true, .read_soak = kSoak, .is_paused = true},
           Next::cut_over},
          {"cutover", Stage::aborted, {}, Next::recover_cutover},
          {"cutover", Stage::aborted, {.phase = recovered, .copy = false}, Next::abort},
          {"cutover", Stage::aborted, {.phase = caught_up}, Next::close_stream},
          {"cutover", Stage::done, {.phase = recovered}, Next::backfill},
          {"hold", Stage::done, {.copy = false, .clean_up = CleanupPolicy::all}, Next::seal},
          {"hold+", Stage::done, {.phase = closed}, Next::none},
          {"hold+", Stage::hold, {.clean_up = CleanupPolicy::all}, Next::close_stream},
          {"hold+", Stage::hold, {.phase = closed, .clean_up = CleanupPolicy::all}, Next::clean_up},
          {"cleanup", Stage::hold, {.phase = closed}, Next::clean_up},
          {"cleanup", Stage::done, {.phase = closed, .clean_up = CleanupPolicy::none}, Next::none},
          {"aborted+", Stage::aborted, {.phase = closed}, Next::none},
      }));
  CAPTURE(stage, get_stage_name(goal), options.phase);
  ActionOptions with_selection = options;
  with_selection.selected = {{"1"}};
  CHECK(get_next_action(parse_tenant_state(stage, goal), with_selection) == expected);
}

TEST_CASE("a worker interrupts following for an expired hold, unless its cleanup cannot run") {
  const auto [alarm, is_paused, expected] = GENERATE(table<std::string, bool, MoveAction>(
      {{"", false, MoveAction::suspend_stream},
       {"", true, MoveAction::follow},
       {"the seal does not match", false, MoveAction::follow}}));
  TenantState expired = parse_tenant_state("hold+", Stage::hold);
  expired.is_hold_expired = true;
  expired.alarm = alarm;
  TenantState following = parse_tenant_state("replay+", Stage::replay);
  following.tenant = {"2"};
  const ActionOptions options{.phase = RunPhase::caught_up,
                              .selected = {{"1"}, {"2"}},
                              .follow = true,
                              .clean_up = CleanupPolicy::all_due,
                              .is_paused = is_paused};
  CHECK(select_next_action({expired, following}, options).action == expected);
}

TEST_CASE("an expired hold is cleaned up only if the goal or the policy asks for it") {
  const auto [goal, policy, expected] = GENERATE(table<Stage, CleanupPolicy, MoveAction>(
      {{Stage::done, CleanupPolicy::if_requested, MoveAction::clean_up},
       {Stage::hold, CleanupPolicy::if_requested, MoveAction::none},
       {Stage::hold, CleanupPolicy::all_due, MoveAction::clean_up},
       {Stage::done, CleanupPolicy::none, MoveAction::none}}));
  TenantState tenant = parse_tenant_state("hold+", goal);
  tenant.is_hold_expired = true;
  CHECK(get_next_action(tenant,
                        {.phase = RunPhase::closed, .selected = {{"1"}}, .clean_up = policy}) ==
        expected);
  CHECK(get_next_action(tenant, {.phase = RunPhase::closed, .clean_up = policy}) ==
        MoveAction::none);
}

TEST_CASE("the state machine") {
  rc::prop(
      "takes each selected tenant to its goal by legal transitions, whenever it is killed", [] {
        using enum Stage;
        ActionOptions options{.skip_delays = *rc::gen::arbitrary<bool>(),
                              .read_soak = Duration(*rc::gen::element(0, 1000))};
        std::vector<TenantState> tenants(*rc::gen::inRange<std::size_t>(1, 6));
        for (std::size_t index = 0; index < tenants.size(); ++index) {
          tenants[index] = {
              .tenant = {std::to_string(index)},
              .goal = *rc::gen::element(backfill, replay, verify, flip, hold, done, aborted),
              .is_hold_expired = true};
          if (*rc::gen::inRange(0, 4) > 0) {
            options.selected.insert(tenants[index].tenant);
          }
        }
        for (const int step_count : *rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 8))) {
          run_model(tenants, options, step_count);
        }
        RC_ASSERT(run_model(tenants, options, 30));
        for (const TenantState& tenant : tenants) {
          if (options.selected.contains(tenant.tenant) || tenant.goal == aborted) {
            RC_ASSERT(tenant.stage == tenant.goal && tenant.complete);
          } else {
            RC_ASSERT(tenant.stage <= backfill);
          }
        }
      });
}

}  // namespace pgreshard
