# frozen_string_literal: true

module Pgreshard
  # A value that is created once in each process, as threads and connections do not survive fork.
  class ProcessLocal
    def initialize(&create)
      @create = create
      @mutex = Mutex.new
    end

    def fetch
      @mutex.synchronize do
        unless @process_id == Process.pid
          @value = @create.call
          @process_id = Process.pid
        end
        @value
      end
    end

    # Returns nil if this process has not created the value.
    def peek = @mutex.synchronize { @value if @process_id == Process.pid }
  end
end
