# frozen_string_literal: true

require "pgreshard/active_record"

require_relative "test_helper"

ActiveRecord::Base.establish_connection(FleetHelpers::URLS["main"])

class User < ActiveRecord::Base
  has_many :memberships, dependent: :destroy
end

class Membership < ActiveRecord::Base
  belongs_to :user
end

class Note < ActiveRecord::Base
  attr_accessor :on_commit

  after_commit { on_commit&.call }
end

class Comment < ActiveRecord::Base
  belongs_to :note, touch: true
end

class Session < ActiveRecord::Base; end

# A database that is no shard.
class ExternalRecord < ActiveRecord::Base
  self.abstract_class = true
  establish_connection(FleetHelpers::URLS["directory"])
end

# Configures the adapter afresh for each case.
class AdapterTestCase < Minitest::Test
  include FleetHelpers

  Adapter = Pgreshard::ActiveRecord

  def setup = configure_adapter

  def teardown
    Adapter.use_single_database
    ActiveRecord::Base.clear_all_connections!
  end

  def configure_adapter(**options)
    Adapter.configure(directory: URLS["directory"], home: "main",
                      shards: { s1: { database: "s1" } }, reference_tables: %w[users],
                      home_tables: %w[sessions], timeout: TIMEOUT, reference_timeout: TIMEOUT,
                      **options)
  end

  def select_shard = Note.connection.select_value(SELECT_SHARD)

  def find_notes(shard, pattern)
    fetch_column(shard, "SELECT body FROM notes WHERE body ~ '#{pattern}' ORDER BY id")
  end
end
