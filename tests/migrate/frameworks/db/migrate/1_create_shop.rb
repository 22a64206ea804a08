# frozen_string_literal: true

# The schema before sharding.
class CreateShop < ActiveRecord::Migration[6.1]
  def change
    create_table(:plans) { |table| table.text :name, index: { unique: true } }
    create_table :accounts, id: :serial
    create_table :items do |table|
      table.references :account, type: :integer, null: false, foreign_key: true
      table.integer :price, null: false
    end
  end
end
