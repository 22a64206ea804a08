# frozen_string_literal: true

class Membership < ActiveRecord::Base
  belongs_to :user
end
