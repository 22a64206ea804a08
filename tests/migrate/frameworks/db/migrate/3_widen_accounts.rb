# frozen_string_literal: true

# A wider tenant column, and a new table.
class WidenAccounts < ActiveRecord::Migration[6.1]
  def up
    change_column :accounts, :id, :bigint
    change_column :items, :account_id, :bigint
    create_table(:tags) { |table| table.references :account, null: false, foreign_key: true }
  end
end
