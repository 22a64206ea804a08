# frozen_string_literal: true

module Pgreshard
  module ActiveRecord
    # The tables that follow a keyword in an SQL text. This covers all SQL that ActiveRecord
    # generates, but not the second table of a raw `FROM a, b`, or one that a function reads.
    class Statement
      IDENTIFIER = /"[^"]+"|[[:alpha:]_][[:alnum:]_$]*/
      TOKEN = %r{
        '[^']*' | "[^"]*" | --[^\n]* | /\*.*?\*/
        | \b(?<lock>FOR\s+(?:NO\s+KEY\s+)?UPDATE)\b
        | \b(?:(?<change>INTO|UPDATE) | (?<deletion>DELETE\s+FROM|TRUNCATE(?:\s+TABLE)?)
               | FROM | JOIN | USING)
          \s+(?:ONLY\s+)?(?<table>#{IDENTIFIER}(?:\.#{IDENTIFIER})?)
      }imx

      # `changed_tables` get an INSERT or an UPDATE. `written_tables` also has those of a DELETE.
      attr_reader :tables, :written_tables, :changed_tables

      def initialize(sql)
        @tables = []
        @written_tables = []
        @changed_tables = []
        @locks_rows = false
        sql.scrub.scan(TOKEN) do |lock, change, deletion, table|
          @locks_rows = true if lock
          add_table(normalize_name(table), change, deletion) if table
        end
      end

      def locks_rows? = @locks_rows

      private

      def add_table(table, change, deletion)
        @tables << table
        @written_tables << table if change || deletion
        @changed_tables << table if change
      end

      def normalize_name(name)
        name.gsub(IDENTIFIER) { _1.start_with?('"') ? _1[1...-1] : _1.downcase }
            .delete_prefix("public.")
      end
    end
  end
end
