# frozen_string_literal: true

# A new reference row, and a backfill that refers to it and must run exactly once.
class AssignPlans < ActiveRecord::Migration[6.1]
  class Plan < ActiveRecord::Base; end
  class Item < ActiveRecord::Base; end

  def up
    add_reference :items, :plan, foreign_key: true
    Item.update_all(["plan_id = ?, price = price * 100", Plan.create!(name: "gold").id])
    change_column_null :items, :plan_id, false
  end
end
