# frozen_string_literal: true

require "json"
require "minitest/autorun"
require "open3"
require "pgreshard"

# The fleet of library.py, through connections that share no code with the library.
module FleetHelpers
  SETTINGS = JSON.parse(ENV.fetch("TEST_FLEET"))
  URLS = SETTINGS.fetch("urls")
  TIMEOUT = 120
  TENANTS = { "main" => 1, "s1" => 2 }.freeze
  SELECT_SHARD = "SELECT current_database()"

  def connect_as_admin(shard, &) = PG.connect(URLS.fetch(shard).sub("app@", "postgres@"), &)

  def fetch_column(shard, sql) = connect_as_admin(shard) { _1.exec(sql).column_values(0) }

  def run_pgreshard(command, *arguments, environment: {})
    output, status = Open3.capture2e(environment, SETTINGS["binary"], command, "-c",
                                     SETTINGS["config"], *arguments)
    assert_equal 0, status.exitstatus, output
  end

  def wait_until(description)
    deadline = Time.now + TIMEOUT
    until yield
      flunk "timed out waiting for #{description}" if Time.now > deadline
      sleep 0.01
    end
  end

  def count_sessions(condition)
    sql = "SELECT pid FROM pg_stat_activity WHERE usename = 'app' AND #{condition}"
    fetch_column("main", sql).size
  end

  # The stream cannot write `users` on s1 until the block ends, or a client waits for it there.
  def delay_reference_stream
    connect_as_admin("s1") do |connection|
      connection.exec("BEGIN; LOCK users IN SHARE MODE")
      thread = Thread.new do
        wait_until("a wait") { count_sessions("state = 'active' AND query ~ 'wait_for_ref'") == 1 }
        connection.exec("ROLLBACK")
      end
      thread.abort_on_exception = true
      yield
    ensure
      thread&.kill&.join
    end
  end

  # Returns the block's result. The child's exit frees every connection that it has inherited.
  def run_in_child
    IO.pipe do |reader, writer|
      process_id = fork do
        writer.write(JSON.generate([yield]))
      end
      writer.close
      output = reader.read
      assert_equal 0, Process.wait2(process_id).last.exitstatus
      JSON.parse(output).first
    end
  end
end
