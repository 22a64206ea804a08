# frozen_string_literal: true

require_relative "models"

class ReferenceTest < AdapterTestCase
  def test_create_a_user_and_then_a_membership
    TENANTS.each do |shard, account_id|
      user = delay_reference_stream do
        Adapter.pin_tenant(account_id) do
          User.create!(email: "pinned #{shard}").tap { Membership.create!(account_id:, user: _1) }
        end
      end
      assert_membership shard, user
      assert_equal [user], Adapter.pin_tenant(account_id) { find_members("pinned #{shard}") }
    end
  end

  def test_one_save_creates_both
    TENANTS.each do |shard, account_id|
      user = User.new(email: "autosave #{shard}", memberships: [Membership.new(account_id:)])
      delay_reference_stream { Adapter.pin_tenant(account_id) { user.save! } }
      assert_membership shard, user
    end
  end

  def test_a_user_from_before_the_pin_is_awaited
    %i[read_committed repeatable_read].each do |isolation|
      delay_reference_stream do
        user = User.create!(email: "sign-up #{isolation}")
        Adapter.pin_tenant(2, isolation:) { Membership.create!(account_id: 2, user:) }
        assert_membership "s1", user
      end
    end
  end

  def test_updates_and_deletions_go_to_home
    user = User.create!(email: "old")
    Adapter.pin_tenant(2) do
      delay_reference_stream do
        user.update!(email: "new")
        assert_equal "new", user.reload.email
      end
      Membership.create!(account_id: 2, user:)
    end
    Adapter.pin_tenant(2) do
      user.destroy!
      refute Membership.exists?(user_id: user.id)
    end
    assert_empty fetch_column("main", "SELECT id FROM users WHERE id = #{user.id}")
  end

  def test_a_reference_transaction_is_atomic
    TENANTS.each_value do |account_id|
      Adapter.pin_tenant(account_id) do
        assert_raises(ActiveRecord::RecordNotUnique) do
          Adapter.reference_transaction { 2.times { User.create!(email: "duplicate") } }
        end
        user = Adapter.reference_transaction { User.create!(email: "atomic #{account_id}").lock! }
        Membership.create!(account_id:, user:)
      end
    end
    assert_empty fetch_column("main", "SELECT id FROM users WHERE email = 'duplicate'")
  end

  def test_a_stalled_stream_is_a_reference_timeout
    configure_adapter(reference_timeout: 0.05)
    connect_as_admin("s1") do |connection|
      connection.exec("BEGIN; LOCK users IN SHARE MODE")
      assert_raises(Pgreshard::ReferenceTimeoutError) do
        Adapter.pin_tenant(2) { User.create!(email: "late").memberships.create!(account_id: 2) }
      end
      assert_equal "s1", Adapter.pin_tenant(2) { select_shard }
    end
  end

  def test_home_tables_stay_on_home
    Adapter.pin_tenant(2) { assert_equal "home", Session.create!(token: "home").reload.token }
    assert_equal ["home"], fetch_column("main", "SELECT token FROM sessions")
  end

  def test_statements_that_no_shard_can_run_are_rejected
    Adapter.pin_tenant(2) do
      assert_raises(Pgreshard::TransactionError) { User.joins(:memberships).update_all(email: "") }
      assert_raises(Pgreshard::TransactionError) { User.lock.first }
    end
    TENANTS.each_value do |tenant|
      error = assert_raises(ActiveRecord::StatementInvalid) do
        Adapter.pin_reads(tenant) { User.create!(email: "read-only") }
      end
      assert_kind_of PG::ReadOnlySqlTransaction, error.cause
    end
  end

  private

  def find_members(email) = User.joins(:memberships).where(email:).to_a

  def assert_membership(shard, user)
    assert_equal [user.email], fetch_column("main", "SELECT email FROM users WHERE id = #{user.id}")
    refute_empty fetch_column(shard, "SELECT id FROM memberships WHERE user_id = #{user.id}")
  end
end
