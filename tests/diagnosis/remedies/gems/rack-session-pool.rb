require "rack"
require "rack/session/pool"
module Shop
  APP = Rack::Session::Pool.new(lambda { |env|
    env["rack.session"]["cart"] = "item " * 40
    [200, {}, []]
  }, expire_after: 1)
end
step { Shop::APP.call(Rack::MockRequest.env_for("/")) }
