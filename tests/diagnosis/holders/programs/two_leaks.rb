# Kept requests and an audit trail share their users. Each request has blocks of its own, behind two closures.
User = Struct.new(:name)
Entry = Struct.new(:user, :note)
Filter = Struct.new(:values)
Hook = Struct.new(:block)

class Request
  def initialize(user)
    @session = { user: user }
    @body = "b" * 2000
    @filters = Array.new(4) { Filter.new(-> { @body }) }
  end

  def hook = Hook.new(-> { @session })
end

class Model
  hooks = []
  singleton_class.define_method(:hooks) { hooks }
end

module Audit
  TRAIL = []
end

def work(number)
  user = User.new("user #{number}")
  Audit::TRAIL << Entry.new(user, "note #{number} " * 20)
  Model.hooks << Request.new(user).hook
end
