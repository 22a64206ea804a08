# frozen_string_literal: true

require "json"
require "pgreshard"

# One request of the driver protocol in tests/clients/README.md.
class Request
  class ApplicationError < StandardError; end

  ERROR_NAMES = { Pgreshard::PinTimeoutError => "timeout",
                  Pgreshard::UnknownShardError => "unknown_shard",
                  Pgreshard::ReferenceTimeoutError => "reference_timeout",
                  Pgreshard::SplitTenantError => "split_tenant",
                  ApplicationError => "application" }.freeze

  def initialize(fleet, fields)
    @fleet = fleet
    @fields = fields
    @call_count = 0
  end

  def respond
    { result: dispatch(**@fields), calls: @call_count }
  rescue StandardError => e
    sqlstate = e.result&.error_field(PG::PG_DIAG_SQLSTATE) if e.is_a?(PG::Error)
    { error: ERROR_NAMES[e.class] || sqlstate || "other", message: e.message, calls: @call_count }
  end

  private

  def dispatch(tenant: nil, key: nil, **)
    callback = proc { |connection| run_callback(connection) }
    case @fields[:op]
    when "route" then @fleet.get_route(tenant, key:).to_h.slice(:read, :write)
    when "for_each_shard" then @fleet.for_each_shard(&callback)
    when "for_each_tenant"
      options = @fields.slice(:base_only)
      @fleet.for_each_tenant(@fields[:query], **options, &method(:run_callback)).to_a
    when "read" then @fleet.read(tenant, key:, &callback)
    when "reference" then @fleet.reference_transaction(tenant, key:, &callback)
    else @fleet.transaction(tenant, key:, **transaction_options, &callback)
    end
  end

  def transaction_options
    { isolation: @fields[:isolation]&.tr(" ", "_")&.to_sym, **@fields.slice(:read_only) }
  end

  def run_callback(connection, tenant = "{tenant}")
    @call_count += 1
    @fleet.reference_transaction { run_statements(_1, @fields[:reference]) } if @fields[:reference]
    statements = @fields[:statements].map { |sql| sql.gsub("{tenant}") { tenant } }
    run_statements(connection, statements).tap { raise ApplicationError if @fields[:fail] }
  end

  def run_statements(connection, statements) = statements.map { connection.exec(_1).values }
end

fleet = Pgreshard::Fleet.new(**JSON.parse(ARGV.first, symbolize_names: true))
$stdout.sync = true
$stdin.each_line do |line|
  puts JSON.generate(Request.new(fleet, JSON.parse(line, symbolize_names: true)).respond)
end
fleet.close
