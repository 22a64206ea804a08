# frozen_string_literal: true

require_relative "models"

class JobsTest < AdapterTestCase
  def test_jobs_visit_each_shard_and_each_tenant_once
    assert_equal({ "main" => "main", "s1" => "s1" }, Adapter.for_each_shard { select_shard })
    visits = []
    list_tenants = -> { Note.where(account_id: [1, 2]).pluck(:account_id) }
    Adapter.for_each_tenant(list_tenants) { visits << [_1, select_shard] }
    assert_equal [%w[1 main], %w[2 s1]], visits.sort
  end

  def test_a_job_rejects_a_split_tenant
    run_pgreshard("place", "99", "--to", "s1")
    run_pgreshard("split", "99", "--by", "notes.id", "--to", "main,s1", "--buckets", "2")
    assert_raises(Pgreshard::SplitTenantError) { Adapter.for_each_tenant(-> { [99] }) { flunk } }
    assert_equal({ "99" => "s1" },
                 Adapter.for_each_tenant(-> { [99] }, base_only: true) { select_shard })
  end
end
