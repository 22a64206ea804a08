# frozen_string_literal: true

require "rack"

require_relative "active_record"

module Pgreshard
  # Rack middleware that runs each request in a pinned transaction of its tenant. It commits before
  # the body is sent, unless the application raised an exception or the status is 500 or above.
  class Middleware
    # The block gets a Rack::Request. It returns the tenant, `[tenant, key]`, or nil for no pin.
    # A request whose method is in `read_only_methods` uses pin_reads, and so follows a flip.
    def initialize(app, options = {}, &resolve_tenant)
      raise ArgumentError, "#{self.class} needs a block that returns the tenant" unless block_given?

      @app = app
      @read_only_methods = options.assert_valid_keys(:read_only_methods)
                                  .fetch(:read_only_methods, [])
      @resolve_tenant = resolve_tenant
    end

    def call(env)
      ActiveRecord.session&.pending_references&.clear
      request = Rack::Request.new(env)
      tenant, key = @resolve_tenant.call(request)
      return @app.call(env) if tenant.nil?

      is_read_only = @read_only_methods.include?(request.request_method)
      call_pinned(env, is_read_only ? :pin_reads : :pin_tenant, tenant, key)
    end

    private

    def call_pinned(env, pin_method, tenant, key)
      response = nil
      ActiveRecord.public_send(pin_method, tenant, key:) do
        response = @app.call(env)
        raise ::ActiveRecord::Rollback if failed?(env, response)
      end
      response
    rescue StandardError
      response[2].close if response && response[2].respond_to?(:close)
      raise
    end

    # Rails turns an exception into a response, if this middleware is above ShowExceptions.
    def failed?(env, response) = response[0].to_i >= 500 || env.key?("action_dispatch.exception")
  end
end
