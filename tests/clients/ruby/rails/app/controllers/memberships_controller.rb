# frozen_string_literal: true

class MembershipsController < ActionController::API
  def create
    User.create!(email: params[:email]).memberships.create!(account_id: params[:account])
    render plain: User.joins(:memberships).where(email: params[:email]).count.to_s
  end
end
