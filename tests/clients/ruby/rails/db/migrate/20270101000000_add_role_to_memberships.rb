# frozen_string_literal: true

class AddRoleToMemberships < ActiveRecord::Migration[6.1]
  def change
    add_column :memberships, :role, :text
    Membership.update_all(role: "member")
    execute "UPDATE notes SET body = body" # home has an old copy of tenant 2
  end
end
